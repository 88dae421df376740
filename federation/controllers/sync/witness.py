"""Asking the host, live, before a delete that rests on caches which may lag behind each other."""

from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.job import Job
from federation.kube.client import METADATA, METADATA_LIST
from federation.kube.tasks import FreshRead
from federation.objects import NAMESPACES, Metadata, Object
from federation.plan.copy.observed import Copy

_Members = dict[str, tuple[object, ...]]
_MEMBER_MARKS = markers.DRAIN, markers.PAUSED, markers.ONLY_NAMESPACE
_RESOURCE_MARKS = markers.ORPHAN, markers.PROTECTED, markers.PAUSED, markers.DELETE_OPTION


class Witness:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._members = FreshRead(self._read_members)

    async def confirms(self, job: Job) -> bool:
        """Whether the resource, its namespace and the members are as the decision took them."""
        hub, kind, key = self._hub, job.kind, job.entry.resource.key
        live = await hub.host.read(kind.federated, key, Object, METADATA)
        if _edition(live) != _edition(job.entry.resource):
            return False
        if kind.target.namespaced and hub.namespaces:
            key = key[0], key[0]
            live = await hub.host.read(hub.namespaces.federated, key, Object, METADATA)
            if _edition(live) != _edition(hub.federated_namespace(key[0])):
                return False
        members = await self._members()
        known = hub.roster.members.items()
        return members == {name: _bearing(member.cluster.metadata) for name, member in known}

    async def is_hosts_own(self, copy: Copy) -> bool:
        namespace = await self._hub.host.read(NAMESPACES, copy.key, Object, METADATA)
        return namespace is not None and namespace.metadata.uid == copy.uid

    async def _read_members(self) -> _Members:
        namespace = self._hub.settings.system_namespace
        clusters = await self._hub.host.list_all(CLUSTERS, Object, namespace, accept=METADATA_LIST)
        return {cluster.metadata.name: _bearing(cluster.metadata) for cluster in clusters}


def _bearing(member: Metadata) -> tuple[object, ...]:
    """What a decision takes from a KubeFedCluster. Any change to it makes decisions stale."""
    return member.labels, [member.annotations.get(name) for name in _MEMBER_MARKS]


def _edition(resource: Object | None) -> tuple[object, ...]:
    if resource is None:
        return ()
    metadata = resource.metadata
    marks = [metadata.annotations.get(name) for name in _RESOURCE_MARKS]
    return metadata.uid, metadata.generation, marks
