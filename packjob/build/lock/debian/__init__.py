"""Lock the system packages from a Debian release."""
