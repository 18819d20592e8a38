"""Submit a pipeline: what each step gets, what is reused, and what waits for what."""
