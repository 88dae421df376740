"""Renders the copy that one member should have from a template and its overrides."""
