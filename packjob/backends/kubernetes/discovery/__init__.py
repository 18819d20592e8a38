"""A Kubernetes namespace, as kubectl shows it. No object is made, so no pod is started."""
