"""Checks an installation and its members. Every request is a read or an access review."""
