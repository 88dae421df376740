"""Builds a bundle from files or live objects, and applies it to the host."""
