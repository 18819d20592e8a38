"""The commands. Each parses its flags, calls the API and prints the result."""
