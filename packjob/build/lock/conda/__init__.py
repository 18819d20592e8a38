"""Lock Python itself, and any other packages from conda channels."""
