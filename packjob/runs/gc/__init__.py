"""Remove from the cache what no run and no project needs."""
