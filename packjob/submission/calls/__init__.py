"""Submit the calls of a Python program as the units of a run."""
