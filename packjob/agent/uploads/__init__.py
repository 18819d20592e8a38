"""Send results from an HTCondor node to the access point."""
