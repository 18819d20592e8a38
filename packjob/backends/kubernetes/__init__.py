"""Run jobs on Kubernetes, as Indexed Jobs that work on a persistent volume claim."""
