"""Read the `steps` table."""
