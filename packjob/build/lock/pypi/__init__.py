"""Wheels, from PyPI or whichever indexes the user has set."""
