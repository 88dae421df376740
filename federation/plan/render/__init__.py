"""From a template and its overrides to the copy that one member should have."""
