"""What Slurm and LSF have in common: a script for each job, run in a folder that nodes share."""
