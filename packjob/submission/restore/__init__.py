"""Restore the images and inputs of an earlier run."""
