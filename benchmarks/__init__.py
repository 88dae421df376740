"""Measures the controller against a floor and a peer; README.md here gives the method."""


class BenchmarkError(Exception):
    """A run gave no figure that can be trusted."""
