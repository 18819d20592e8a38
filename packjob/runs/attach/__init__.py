"""Reach into a running job, through its agent."""
