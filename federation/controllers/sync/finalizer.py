"""The finalizer goes on before the first copy, and a deletion is checked before it is obeyed."""

import functools

import msgspec
import structlog

from federation.api import markers
from federation.api.federated import Federated, Reason
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.planner import dispatch
from federation.controllers.sync.state import Entry, FederatedType, Ref
from federation.controllers.versions import delete_record, has_lost_owner
from federation.kube.client import METADATA
from federation.kube.errors import ApiError, KubeError
from federation.kube.tasks import FreshRead
from federation.member.failures import describe
from federation.objects import CRDS, NAMESPACES, Metadata, Object, ResourceType
from federation.plan.copy.contents import went_with
from federation.plan.copy.volumes import STATEFUL_SETS, VOLUME_TYPES
from federation.plan.decision import UNTOUCHED, Decision, DeletedWith, Problem
from federation.plan.removal import orphans

log = structlog.get_logger()
_objects = msgspec.json.Decoder(Object)


class Admission:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._reads: dict[tuple[ResourceType, str], FreshRead[Object | None]] = {}

    async def admit(self, ref: Ref) -> None:
        hub, (kind, key) = self._hub, ref
        if not (entry := kind.entries.get(key)):
            return
        resource = entry.resource
        try:
            if resource.deleting:
                if entry.deleted_with is None:
                    if await self._must_orphan(kind, entry):
                        return await self._orphan(kind, resource)
                    if orphans(resource) and entry.orphaning is not False:
                        await delete_record(hub, kind, key)
                    entry.deleted_with = await self._deleted_with(kind, resource.metadata)
            elif not resource.has_finalizer:
                await set_finalizers(
                    hub, kind, entry, [*resource.metadata.finalizers, markers.FINALIZER]
                )
        except KubeError as error:
            hub.admissions.retry(ref)
            if isinstance(error, ApiError) and error.code not in (404, 409):
                self._complain(ref, entry, error)
            return
        hub.replan(kind, [key])

    async def _must_orphan(self, kind: FederatedType, entry: Entry) -> bool:
        """Whether `--cascade=orphan` was given, and is not yet recorded in the annotation."""
        if orphans(entry.resource):
            return False
        if entry.orphaning or markers.ORPHAN_FINALIZER in entry.resource.metadata.finalizers:
            return True
        # The garbage collector soon takes its finalizer off, but it leaves this trace.
        return entry.orphaning is None and await has_lost_owner(self._hub, kind, entry.resource.key)

    async def _orphan(self, kind: FederatedType, resource: Federated) -> None:
        """The watch brings the annotation, and with it the resource's next turn."""
        marks = {"uid": resource.metadata.uid, "annotations": {markers.ORPHAN: "true"}}
        patch = {"metadata": marks}
        await self._hub.host.patch(kind.federated, resource.key, patch, accept=METADATA)

    async def _deleted_with(self, kind: FederatedType, resource: Metadata) -> DeletedWith:
        holders = {(CRDS, kind.federated.name): DeletedWith.API}
        if resource.namespace == self._hub.settings.system_namespace:
            holders[NAMESPACES, resource.namespace] = DeletedWith.API
        elif resource.namespace and kind.name in (*VOLUME_TYPES, STATEFUL_SETS):
            holders[NAMESPACES, resource.namespace] = DeletedWith.NAMESPACE
        for holder, deleted_with in holders.items():
            found = await self._read(*holder)
            if found is None or went_with(resource, found.metadata):
                return deleted_with
        return DeletedWith.NOTHING

    async def _read(self, type_: ResourceType, name: str) -> Object | None:
        if (type_, name) not in self._reads:
            read = functools.partial(self._hub.host.read, type_, ("", name), Object, METADATA)
            self._reads[type_, name] = FreshRead(read)
        return await self._reads[type_, name]()

    def _complain(self, ref: Ref, entry: Entry, error: ApiError) -> None:
        kind, key = ref
        cause = describe(error, kind.target)
        log.warning("resource not admitted", type=kind.name, key=key, error=cause)
        reason = Reason.DELETION_HELD if entry.resource.deleting else Reason.ENSURE_FINALIZER_ERROR
        if kind.entries.get(key) is entry:
            dispatch(self._hub, ref, entry, Decision(UNTOUCHED, problem=Problem(reason, cause)))


async def set_finalizers(hub: Hub, kind: FederatedType, entry: Entry, names: list[str]) -> None:
    """Raises ApiError 409 unless the resource is still as we know it."""
    resource = entry.resource
    metadata = resource.metadata
    patch = {"uid": metadata.uid, "resourceVersion": metadata.resource_version, "finalizers": names}
    answer = await hub.host.patch(
        kind.federated, resource.key, {"metadata": patch}, accept=METADATA
    )
    if entry.resource is resource:
        metadata = msgspec.structs.replace(
            metadata,
            finalizers=names,
            resource_version=_objects.decode(answer).metadata.resource_version,
        )
        entry.resource = msgspec.structs.replace(resource, metadata=metadata)
        kind.resources.offer(entry.resource)
