"""The keys and tables of packjob.yaml, and the GPU table of a site file."""
