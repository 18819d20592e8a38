"""The cluster "packjob" of submitit."""
