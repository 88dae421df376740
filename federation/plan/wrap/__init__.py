"""Turns plain objects into federated resources. No I/O."""
