"""The pipeline that takes a plan to a submitted job."""
