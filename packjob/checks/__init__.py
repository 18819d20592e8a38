"""The logic of `verify`, `diff` and `sbom`."""
