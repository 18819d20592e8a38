"""Read a job's metrics. `packjob results` and the choice of the best unit share these rules."""
