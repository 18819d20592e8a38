"""How a machine enters an image."""
