"""A submitted run: its folder, its state, its files and its results."""
