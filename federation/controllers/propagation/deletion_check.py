"""Reads the host before a delete, since the caches behind a decision may lag behind each other."""

from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.clusters.registry import ClusterRegistry
from federation.controllers.resources import FederatedType, ResourceStore
from federation.kube.client import METADATA, METADATA_LIST, Client
from federation.kube.tasks import FreshRead
from federation.member.reads import is_hosts_own
from federation.objects import NAMESPACES, Key, Metadata, Object
from federation.plan.copy.observed import Copy
from federation.plan.names import CopyId

_MEMBER_MARKS = markers.DRAIN, markers.PAUSED, markers.ONLY_NAMESPACE
_RESOURCE_MARKS = markers.ORPHAN, markers.PROTECTED, markers.PAUSED, markers.DELETE_OPTION


class LiveDeletionCheck:
    def __init__(self, host: Client, resources: ResourceStore, registry: ClusterRegistry) -> None:
        self._host = host
        self._resources = resources
        self._registry = registry
        self._members = FreshRead(self._read_members)

    async def confirms(self, copy: CopyId) -> bool:
        """Whether the resource, its namespace and the members are as the caches have them."""
        if not (state := self._resources.owner_of(copy)):
            return False
        live = await self._read(state.type, state.resource.key)
        if _resource_fields(live) != _resource_fields(state.resource):
            return False
        if state.type.target.namespaced and (namespaces := self._resources.namespace_type):
            key = copy.namespace, copy.namespace
            live = await self._read(namespaces, key)
            if _resource_fields(live) != _resource_fields(self._resources.namespaces.get(key)):
                return False
        members = await self._members()
        known = self._registry.members.items()
        return members == {name: _member_fields(each.cluster.metadata) for name, each in known}

    async def may_exist(self, copy: CopyId, owner_uid: str) -> bool:
        type_ = self._resources.types.get(copy.type)
        if not (type_ and type_.informer.listed.is_set()):
            return True
        live = await self._read(type_, copy.resource_key)
        return live is not None and live.metadata.uid == owner_uid

    async def is_hosts_own(self, namespace: Copy) -> bool:
        return await is_hosts_own(self._host, namespace)

    async def is_namespace_deleting(self, name: str) -> bool:
        live = await self._host.read(NAMESPACES, ("", name), Object, METADATA)
        return live is not None and live.metadata.deletion_timestamp is not None

    async def _read(self, type_: FederatedType, key: Key) -> Object | None:
        return await self._host.read(type_.federated, key, Object, METADATA)

    async def _read_members(self) -> dict[str, tuple[object, ...]]:
        namespace = self._resources.settings.system_namespace
        clusters = await self._host.list_all(CLUSTERS, Object, namespace, accept=METADATA_LIST)
        return {cluster.metadata.name: _member_fields(cluster.metadata) for cluster in clusters}


def _member_fields(member: Metadata) -> tuple[object, ...]:
    """What a decision takes from a KubeFedCluster. Any change to it makes decisions stale."""
    return member.labels, [member.annotations.get(name) for name in _MEMBER_MARKS]


def _resource_fields(resource: Object | None) -> tuple[object, ...]:
    if resource is None:
        return ()
    metadata = resource.metadata
    marks = [metadata.annotations.get(name) for name in _RESOURCE_MARKS]
    return metadata.uid, metadata.generation, marks
