"""From a federated resource to assignments, and from the reports back to its status."""
