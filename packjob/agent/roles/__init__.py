"""Coordinate the replicas of a unit that has roles."""
