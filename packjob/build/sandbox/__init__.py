"""Run a command in a root folder without privileges."""
