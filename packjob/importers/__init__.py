"""Convert an existing submit file, job ad or batch script to packjob.yaml."""
