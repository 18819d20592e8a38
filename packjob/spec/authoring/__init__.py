"""Help for writing packjob.yaml: the starter file and the JSON Schemas for editors."""
