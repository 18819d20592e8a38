"""Read the `sweep` key and name its points."""
