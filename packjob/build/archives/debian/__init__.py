"""Read Debian packages, and emulate their install scripts."""
