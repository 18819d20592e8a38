"""packjob.yaml, site files and flags, resolved to a plan."""
