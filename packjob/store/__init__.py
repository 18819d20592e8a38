"""Files by hash: the cache, downloads, the registry client and the code snapshot."""
