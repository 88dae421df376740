"""Writes version records in the background, and stops in a namespace that answers 403."""

import contextlib
from dataclasses import dataclass

import msgspec
import structlog
from prometheus_client import Counter

from federation.api.markers import VERSION_KIND
from federation.api.versions import CLUSTER_VERSIONS, VERSIONS, ClusterVersion, VersionStatus
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.throttle import StatusThrottle
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.queue import WorkQueue
from federation.objects import NAMESPACES, Key, Object, ResourceType, Wire
from federation.plan.digest import digest

log = structlog.get_logger()

PROBE_SECONDS = 300
_LOOK_SECONDS = 1
_LONGEST_NAME = 253
_ERRORS = Counter("federation_version_errors", "Version records not read or written.")


class _Owner(Wire):
    uid: str


class _Metadata(Wire):
    namespace: str = ""
    owner_references: list[_Owner] = []


class _Record(Wire):
    metadata: _Metadata
    status: VersionStatus | None = None


_decode = msgspec.json.Decoder(_Record).decode


@dataclass
class _Refusal:
    """A namespace that has answered 403."""

    terminating: bool
    probe_at: float
    uid: str | None = None
    looked_at: float = 0

    def seconds_until_look(self, now: float) -> float:
        """Zero if the namespace may be read now, and then that counts as a look."""
        if (left := self.looked_at + _LOOK_SECONDS - now) > 0:
            return left
        self.looked_at = now
        return 0

    def is_over(self, namespace: Object | None) -> bool:
        """Whether the namespace that refused us is gone, or has been created again."""
        if namespace is None or (self.terminating and not namespace.metadata.deletion_timestamp):
            return True
        self.uid = self.uid or namespace.metadata.uid
        return namespace.metadata.uid != self.uid


def record_name(kind: str, name: str) -> str:
    full = f"{kind.lower()}-{name}"
    if len(full) <= _LONGEST_NAME:
        return full
    suffix = digest(full.encode())
    return f"{full[: _LONGEST_NAME - len(suffix) - 1].rstrip('.')}-{suffix}"


async def has_lost_owner(host: Client, state: ResourceState) -> bool:
    """Whether the resource's record is there, and the garbage collector has orphaned it."""
    try:
        record = await host.read(*_record_of(state), _Record)
    except ApiError as error:
        if error.code in (403, 404):
            return False
        raise
    return record is not None and not record.metadata.owner_references


async def delete_record(host: Client, state: ResourceState) -> None:
    """The garbage collector does not delete a record that has lost its owner."""
    with contextlib.suppress(KubeError):
        await host.delete(*_record_of(state))


@dataclass(eq=False)
class VersionRecorder:
    """The queue holds namespaces. Each has one write in flight, so none follows a 403."""

    _host: Client
    _resources: ResourceStore
    _members: MemberController
    _throttle: StatusThrottle

    def __post_init__(self) -> None:
        self.queue = WorkQueue[str]("versions", limit=4)
        self._now = self._resources.clock.monotonic
        self._loaded: dict[str, VersionStatus] = {}
        """The records found at the start, by their owner's uid, until the owner is planned."""
        self._stored: set[ResourceState] = set()
        self._outdated: set[ResourceState] = set()
        self._waiting: dict[str, dict[ResourceState, None]] = {}
        self._refusals: dict[str, _Refusal] = {}
        self._resources.on_removed.add(self._stored.discard)
        self._resources.on_removed.add(self._outdated.discard)

    async def load(self) -> None:
        """Lists all types at once, since a server reads every record to answer for any one type.

        Without the records, each copy is read once instead.
        """
        settings, selector = self._resources.settings, {"labelSelector": VERSION_KIND}
        for type_ in [VERSIONS] if settings.only_namespace else [VERSIONS, CLUSTER_VERSIONS]:
            try:
                async for page in self._host.pages(type_, settings.only_namespace, selector):
                    for record in map(_decode, page.items or ()):
                        owners, namespace = (
                            record.metadata.owner_references,
                            record.metadata.namespace,
                        )
                        if record.status and owners and settings.shards.owns(namespace):
                            self._loaded[owners[0].uid] = record.status
            except KubeError as error:
                _ERRORS.inc()
                log.warning("version records not read", error=str(error))

    def take_record(self, state: ResourceState) -> VersionStatus | None:
        if record := self._loaded.pop(state.metadata.uid, None):
            self._stored.add(state)
        return record

    def forget_ownerless(self) -> None:
        """Does nothing if a type could not be listed, as its records may yet find their owners."""
        if all(type_.informer.listed.is_set() for type_ in self._resources.types.values()):
            owners = {state.metadata.uid for state in self._resources}
            self._loaded = {uid: self._loaded[uid] for uid in self._loaded.keys() & owners}

    def mark_outdated(self, state: ResourceState) -> None:
        self._outdated.add(state)

    def enqueue(self, state: ResourceState) -> None:
        """Does nothing unless the record is outdated."""
        if state in self._outdated:
            self._waiting.setdefault(namespace_of(state), {})[state] = None
            self.queue.add(namespace_of(state))

    async def run(self) -> None:
        await self.queue.run(self._write_next)

    async def _write_next(self, namespace: str) -> None:
        if namespace in self._refusals and not await self._may_try_again(namespace):
            return None
        await self._throttle.wait(len(self._waiting.get(namespace, ())))
        waiting = self._waiting.get(namespace, {})
        if not waiting:
            self._waiting.pop(namespace, None)
            return None
        state = next(iter(waiting))
        del waiting[state]
        try:
            if state in self._outdated and not state.resource.deleting:
                self._outdated.remove(state)
                await self._write(state)
        except KubeError as error:
            _ERRORS.inc()
            key = state.resource.key
            log.warning("version not recorded", type=state.type.name, key=key, error=str(error))
            if not state.removed:
                self._outdated.add(state)
                waiting[state] = None
            if not (isinstance(error, ApiError) and error.code == 403):
                return self.queue.retry(namespace)
            probe_at = self._now() + PROBE_SECONDS
            self._refusals[namespace] = _Refusal(error.namespace_terminating, probe_at)
        self.queue.add(namespace)

    async def _may_try_again(self, namespace: str) -> bool:
        refusal, now = self._refusals[namespace], self._now()
        if seconds := refusal.seconds_until_look(now):
            self.queue.add_after(namespace, seconds)
            return False
        is_over = now >= refusal.probe_at and not refusal.terminating
        if namespace and not is_over:
            with contextlib.suppress(KubeError):
                found = await self._host.read(NAMESPACES, ("", namespace), Object, METADATA)
                is_over = refusal.is_over(found)
        if is_over:
            del self._refusals[namespace]
            return True
        waiting = self._waiting.get(namespace, {})
        self._waiting[namespace] = {state: None for state in waiting if not state.removed}
        self.queue.add_after(
            namespace, PROBE_SECONDS if refusal.terminating else refusal.probe_at - now
        )
        return False

    async def _write(self, state: ResourceState) -> None:
        type_, (namespace, name) = _record_of(state)
        # The generation says as much as a hash would, and gives away nothing of a Secret.
        generation = f"generation-{state.decided_generation}"
        clusters = [
            ClusterVersion(member, report.version, report.fingerprint)
            for member, report in sorted(self._members.reports(state).items())
            if report.fingerprint
        ]
        labels = {VERSION_KIND: state.type.target.kind}
        status = {"templateVersion": generation, "overridesVersion": generation}
        body = {
            "apiVersion": type_.api_version,
            "kind": type_.kind,
            "metadata": {"name": name, "labels": labels, "ownerReferences": state.owner_references},
            "status": {**status, "clusterVersions": clusters},
        }

        async def send(exists: bool) -> None:
            if exists:
                await self._host.patch(type_, (namespace, name), body, accept=METADATA)
            else:
                await self._host.create(type_, namespace, body, accept=METADATA)

        exists = state in self._stored
        try:
            await send(exists)
        except ApiError as error:
            if error.code != (404 if exists else 409):
                raise
            await send(not exists)
        if not state.removed:
            self._stored.add(state)


def _record_of(state: ResourceState) -> tuple[ResourceType, Key]:
    namespace, name = state.resource.key
    type_ = VERSIONS if state.type.federated.namespaced else CLUSTER_VERSIONS
    return type_, (namespace, record_name(state.type.target.kind, name))
