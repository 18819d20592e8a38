"""Copy a run's logs and outputs from its site to the project."""
