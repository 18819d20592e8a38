"""Content-addressed files: the cache, downloads, the registry client and the code snapshot."""
