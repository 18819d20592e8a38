"""Read the state of jobs and hosts from LSF."""
