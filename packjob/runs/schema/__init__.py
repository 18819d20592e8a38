"""The stored form of run.json, and its conversion to and from packjob's own classes."""
