"""The scheduler that needs no cluster: background processes on this machine."""
