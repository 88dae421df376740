"""Enabling and disabling federated types."""
