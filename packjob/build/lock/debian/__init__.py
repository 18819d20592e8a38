"""The system under Python, from a Debian release."""
