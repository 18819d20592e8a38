"""Read the state of jobs and machines from HTCondor."""
