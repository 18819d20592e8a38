"""Build source packages into wheels."""
