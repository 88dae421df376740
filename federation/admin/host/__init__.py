"""The connection to the host, and what commands read from it."""
