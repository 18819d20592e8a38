"""Queue jobs on one machine that is reached by ssh, and has no scheduler and no packjob."""
