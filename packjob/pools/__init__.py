"""Mini clusters: real schedulers in this machine's Docker, to try a job on and to test against."""
