"""The release of packjob."""

__version__ = "0.1.0"
