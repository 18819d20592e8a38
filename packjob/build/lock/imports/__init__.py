"""Find what a project needs from the imports of its code, without running it."""
