"""Slurm, as a pipeline of stages."""
