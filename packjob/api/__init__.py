"""The use cases. Each is a function that returns a value and prints nothing."""
