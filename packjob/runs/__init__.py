"""Submission, the run folder and a run's state."""
