"""Staged rollouts and their stored revisions."""
