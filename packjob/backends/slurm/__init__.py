"""Run jobs on Slurm."""
