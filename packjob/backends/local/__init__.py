"""Run jobs as background processes on this machine, with no cluster."""
