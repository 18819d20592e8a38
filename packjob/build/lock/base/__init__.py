"""Lock a base image, from a registry or a Dockerfile."""
