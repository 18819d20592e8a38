"""Debian packages, and what their install scripts would have done."""
