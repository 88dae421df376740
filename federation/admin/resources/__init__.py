"""Waiting for, pausing and rolling out federated resources."""
