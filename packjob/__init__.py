"""Reproducible container jobs. The commands and file formats are stable; the modules are not."""

__version__ = "0.1.0"
