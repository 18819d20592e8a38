"""Lock wheels from PyPI, or from the indexes that the user has configured."""
