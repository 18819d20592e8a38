"""The code for schedulers that run a script in a folder that the nodes can see, as Slurm does."""
