"""Packages that come as source code, and how each becomes a wheel."""
