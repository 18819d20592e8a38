"""From a lock to layers, and from layers to an OCI image."""
