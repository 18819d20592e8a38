"""An image to build on, from a registry or a Dockerfile."""
