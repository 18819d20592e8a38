"""Write the manifests for a batch."""
