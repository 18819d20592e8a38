"""Take a plan to a submitted job. pipeline.py has the stages, in order."""
