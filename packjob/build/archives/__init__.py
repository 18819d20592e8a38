"""Packages and layers as rows of files, with no owner, time or umask."""
