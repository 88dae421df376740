"""Adds the finalizer before the first copy, checks a deletion, and ends it after the last copy."""

import asyncio
import functools
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import msgspec
import structlog

from federation.api import markers
from federation.api.federated import Reason
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.throttle import StatusThrottle
from federation.controllers.versions import delete_record, has_lost_owner
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError, KubeError, is_gone_or_changed
from federation.kube.handlers import Handlers
from federation.kube.queue import WorkQueue
from federation.kube.tasks import FreshRead
from federation.member.failures import describe
from federation.objects import CRDS, NAMESPACES, Object, ResourceType
from federation.plan.copy.contents import was_deleted_with
from federation.plan.copy.volumes import STATEFUL_SETS, VOLUME_TYPES
from federation.plan.decision import DeletedWith, Problem
from federation.plan.removal import orphans
from federation.plan.reports import all_removed

log = structlog.get_logger()
_objects = msgspec.json.Decoder(Object)


@dataclass(eq=False)
class FinalizerController:
    _host: Client
    _resources: ResourceStore
    _members: MemberController
    _throttle: StatusThrottle

    def __post_init__(self) -> None:
        self.queue = WorkQueue[ResourceState]("finalizers", 32, namespace_of)
        self.deletions = WorkQueue[ResourceState]("deletions", 6, namespace_of)
        """The resources that are ready to lose their finalizer."""
        self.on_problem = Handlers[ResourceState, Problem]()
        self._deleted_with = WeakKeyDictionary[ResourceState, DeletedWith]()
        self._reads: dict[tuple[ResourceType, str], FreshRead[Object | None]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.queue.run(self._reconcile))
            await self.deletions.run(self._remove_finalizer)

    def must_go_first(self, state: ResourceState) -> bool:
        """Whether the resource must pass through `queue` before it is planned."""
        if state.resource.deleting:
            return state not in self._deleted_with
        return state.type.enabled and not state.resource.has_finalizer

    def deleted_with(self, state: ResourceState) -> DeletedWith | None:
        """None until a deletion has been checked against the host."""
        return self._deleted_with.get(state) if state.resource.deleting else None

    def is_finished(self, state: ResourceState) -> bool:
        checked = self.deleted_with(state) is not None
        return checked and not state.stale and all_removed(self._members.reports(state).values())

    async def _reconcile(self, state: ResourceState) -> None:
        resource = state.resource
        if state.removed:
            return
        try:
            if resource.deleting and state not in self._deleted_with:
                if await self._was_orphaned(state):
                    # The watch brings the annotation, and then the resource comes here again.
                    return await self._mark_orphaned(state)
                if orphans(resource) and state.orphaning is not False:
                    await delete_record(self._host, state)
                self._deleted_with[state] = await self._check_deletion(state)
            elif not (resource.deleting or resource.has_finalizer):
                await self._set(state, [*resource.metadata.finalizers, markers.FINALIZER])
        except KubeError as error:
            self.queue.retry(state)
            if isinstance(error, ApiError) and not is_gone_or_changed(error) and not state.removed:
                self._report(state, error)
            return
        self._resources.invalidate([state])

    async def _remove_finalizer(self, state: ResourceState) -> None:
        await self._throttle.wait(self.deletions.waiting_in(namespace_of(state)))
        if not (state.resource.has_finalizer and self.is_finished(state)):
            return
        if seconds := self._members.seconds_to_wait(state):
            return self.deletions.add_after(state, seconds)
        try:
            await self._set(state, [n for n in state.metadata.finalizers if n != markers.FINALIZER])
        except KubeError as error:
            if not is_gone_or_changed(error):
                cause = describe(error, state.type.target)
                log.warning("finalizer not removed", resource=repr(state), error=cause)
            self.deletions.retry(state)

    async def _set(self, state: ResourceState, finalizers: list[str]) -> None:
        """Raises ApiError 409 unless the resource is still as we know it."""
        resource, metadata = state.resource, state.metadata
        preconditions = {"uid": metadata.uid, "resourceVersion": metadata.resource_version}
        patch = {"metadata": {**preconditions, "finalizers": finalizers}}
        answer = await self._host.patch(state.type.federated, resource.key, patch, accept=METADATA)
        version = _objects.decode(answer).metadata.resource_version
        self._resources.record_write(state, resource, version, finalizers=finalizers)

    async def _was_orphaned(self, state: ResourceState) -> bool:
        """Whether `--cascade=orphan` was given, and is not yet recorded in the annotation."""
        if orphans(state.resource):
            return False
        if state.orphaning or markers.ORPHAN_FINALIZER in state.metadata.finalizers:
            return True
        # The garbage collector soon takes its finalizer off, but the version record shows it.
        return state.orphaning is None and await has_lost_owner(self._host, state)

    async def _mark_orphaned(self, state: ResourceState) -> None:
        patch = {"metadata": {"uid": state.metadata.uid, "annotations": {markers.ORPHAN: "true"}}}
        await self._host.patch(state.type.federated, state.resource.key, patch, accept=METADATA)

    async def _check_deletion(self, state: ResourceState) -> DeletedWith:
        namespace = state.metadata.namespace
        containers = {(CRDS, state.type.federated.name): DeletedWith.API}
        if namespace == self._resources.settings.system_namespace:
            containers[NAMESPACES, namespace] = DeletedWith.API
        elif namespace and state.type.name in (*VOLUME_TYPES, STATEFUL_SETS):
            containers[NAMESPACES, namespace] = DeletedWith.NAMESPACE
        for container, deleted_with in containers.items():
            found = await self._read(*container)
            if found is None or was_deleted_with(state.metadata, found.metadata):
                return deleted_with
        return DeletedWith.NOTHING

    async def _read(self, type_: ResourceType, name: str) -> Object | None:
        if (type_, name) not in self._reads:
            read = functools.partial(self._host.read, type_, ("", name), Object, METADATA)
            self._reads[type_, name] = FreshRead(read)
        return await self._reads[type_, name]()

    def _report(self, state: ResourceState, error: ApiError) -> None:
        cause, key = describe(error, state.type.target), state.resource.key
        log.warning("resource not admitted", type=state.type.name, key=key, error=cause)
        reason = Reason.DELETION_HELD if state.resource.deleting else Reason.ENSURE_FINALIZER_ERROR
        self.on_problem(state, Problem(reason, cause))
