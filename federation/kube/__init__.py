"""A Kubernetes client for one cluster. Nothing here is specific to federation."""
