"""Kubernetes: Indexed Jobs in one namespace, which work in a volume claim."""
