"""Call the cluster's API through kubectl."""
