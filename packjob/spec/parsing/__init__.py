"""Read YAML files and the values in them."""
