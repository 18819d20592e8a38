"""Decide which of a project's files go into the code snapshot."""
