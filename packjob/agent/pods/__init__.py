"""Run a unit in Kubernetes pods, where there is no batch script."""
