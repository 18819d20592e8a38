"""Python itself, and whatever else comes from conda channels."""
