"""Pull images from OCI registries, and push images to them."""
