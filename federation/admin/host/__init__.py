"""The connection to the host, and what commands read from it."""

from federation.admin.host.cache import HostCache
from federation.admin.host.changes import ChangeReport
from federation.admin.host.connection import Host
from federation.admin.host.parallel import in_parallel
from federation.admin.host.resource_cache import ResourceCache, TypedResource

__all__ = ["ChangeReport", "Host", "HostCache", "ResourceCache", "TypedResource", "in_parallel"]
