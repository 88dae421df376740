"""Reading and writing YAML and JSON as kubectl does."""

from federation.admin.manifests.files import read_manifests, read_settings, to_yaml

__all__ = ["read_manifests", "read_settings", "to_yaml"]
