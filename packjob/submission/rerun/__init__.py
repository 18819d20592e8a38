"""A past run again, from its folder or from one file."""
