"""Read the state of jobs and nodes from Kubernetes."""
