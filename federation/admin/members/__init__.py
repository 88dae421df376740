"""Joining, unjoining and querying member clusters."""
