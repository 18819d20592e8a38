"""The scheduler that needs no cluster: one background process for each job."""
