"""Run jobs on LSF."""
