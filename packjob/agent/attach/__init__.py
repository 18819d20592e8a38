"""Serve `packjob attach`, `forward`, `shell` and `notebook` from inside the job."""
