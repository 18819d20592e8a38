"""Build layers from a lock, and an OCI image from the layers."""
