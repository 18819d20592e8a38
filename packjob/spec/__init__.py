"""Read packjob.yaml, site files and flags, and resolve them to a plan."""
