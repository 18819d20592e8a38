"""Resolve dependency files to packjob.lock, and fetch the files that a lock pins."""
