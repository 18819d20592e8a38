"""The code that Slurm and LSF share: both run a script in a folder that the nodes can see."""
