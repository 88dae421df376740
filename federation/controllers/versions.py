"""Version records: written behind, and given up where the host refuses them."""

import contextlib
import time
from dataclasses import dataclass

import msgspec
import structlog

from federation.api.versions import CLUSTER_VERSIONS, VERSIONS, ClusterVersion, VersionStatus
from federation.controllers import metrics
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.state import Entry, FederatedType, Ref, namespace_of
from federation.kube.client import METADATA
from federation.kube.errors import ApiError, KubeError
from federation.kube.queue import WorkQueue
from federation.objects import NAMESPACES, Json, Key, Object, ResourceType, Wire
from federation.plan.digest import digest

log = structlog.get_logger()

PROBE_SECONDS = 300
_LOOK_SECONDS = 1
_LONGEST_NAME = 253
_TYPE_LABEL = "federation.k8s.io/kind"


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


def owned_by(kind: FederatedType, entry: Entry) -> list[Json]:
    metadata = entry.resource.metadata
    type_ = {"apiVersion": kind.federated.api_version, "kind": kind.federated.kind}
    return [{**type_, "name": metadata.name, "uid": metadata.uid}]


def record_name(kind: str, name: str) -> str:
    full = f"{kind.lower()}-{name}"
    if len(full) <= _LONGEST_NAME:
        return full
    suffix = digest(full.encode())
    return f"{full[: _LONGEST_NAME - len(suffix) - 1].rstrip('.')}-{suffix}"


async def has_lost_owner(hub: Hub, kind: FederatedType, key: Key) -> bool:
    """Whether the resource's record is there, and the garbage collector has orphaned it."""
    try:
        record = await hub.host.read(_records(kind), _record_key(kind, key), _Record)
    except ApiError as error:
        if error.code in (403, 404):
            return False
        raise
    return record is not None and not record.metadata.owner_references


async def delete_record(hub: Hub, kind: FederatedType, key: Key) -> None:
    """For a record that has lost its owner, so that the garbage collector will not take it."""
    with contextlib.suppress(KubeError):
        await hub.host.delete(_records(kind), _record_key(kind, key))


class VersionRecorder:
    """The queue holds namespaces, so each has one write in flight and a 403 is the last."""

    def __init__(self, hub: Hub) -> None:
        self.queue = WorkQueue[str]("versions", limit=4)
        self._hub = hub
        self._waiting: dict[str, dict[Ref, None]] = {}
        self._refusals: dict[str, _Refusal] = {}

    async def load(self) -> None:
        """All types at once, since a server reads every record to answer for any one type.

        Without the records, each copy is read once instead.
        """
        hub = self._hub
        namespace, selector = hub.settings.only_namespace, {"labelSelector": _TYPE_LABEL}
        for resource in [VERSIONS] if namespace else [VERSIONS, CLUSTER_VERSIONS]:
            try:
                async for page in hub.host.pages(resource, namespace, selector):
                    for record in map(_decode, page.items or ()):
                        owners = record.metadata.owner_references
                        if record.status and owners and hub.owns((record.metadata.namespace, "")):
                            hub.records[owners[0].uid] = record.status
            except KubeError as error:
                metrics.VERSION_ERRORS.inc()
                log.warning("version records not read", error=str(error))

    def forget_ownerless(self) -> None:
        """Does nothing if a type could not be listed, as its records may yet find their owners."""
        hub = self._hub
        if not all(kind.resources.listed.is_set() for kind in hub.types.values()):
            return
        entries = (entry for kind in hub.types.values() for entry in kind.entries.values())
        owners = {entry.resource.metadata.uid for entry in entries}
        hub.records = {uid: hub.records[uid] for uid in hub.records.keys() & owners}

    def note(self, ref: Ref) -> None:
        self._waiting.setdefault(namespace_of(ref), {})[ref] = None
        self.queue.add(namespace_of(ref))

    async def run(self) -> None:
        await self.queue.run(self._write_next)

    async def _write_next(self, namespace: str) -> None:
        if namespace in self._refusals and not await self._may_try_again(namespace):
            return None
        await self._hub.courtesy.give_way(len(self._waiting.get(namespace, ())))
        waiting = self._waiting.get(namespace, {})
        if not waiting:
            self._waiting.pop(namespace, None)
            return None
        kind, key = ref = next(iter(waiting))
        del waiting[ref]
        entry = kind.entries.get(key)
        try:
            if entry and entry.record_outdated and not entry.resource.deleting:
                await self._write(kind, entry)
        except KubeError as error:
            assert entry
            metrics.VERSION_ERRORS.inc()
            log.warning("version not recorded", type=kind.name, key=key, error=str(error))
            entry.record_outdated, waiting[ref] = True, None
            if not (isinstance(error, ApiError) and error.code == 403):
                return self.queue.retry(namespace)
            probe_at = time.monotonic() + PROBE_SECONDS
            self._refusals[namespace] = _Refusal(error.namespace_terminating, probe_at)
        self.queue.add(namespace)

    async def _may_try_again(self, namespace: str) -> bool:
        refusal, now = self._refusals[namespace], time.monotonic()
        if now < refusal.looked_at + _LOOK_SECONDS:
            self.queue.add_after(namespace, refusal.looked_at + _LOOK_SECONDS - now)
            return False
        refusal.looked_at = now
        if await self._is_new(namespace, refusal) or (
            now >= refusal.probe_at and not refusal.terminating
        ):
            del self._refusals[namespace]
            return True
        waiting = self._waiting.get(namespace, {})
        self._waiting[namespace] = {ref: None for ref in waiting if ref[1] in ref[0].entries}
        self.queue.add_after(
            namespace, PROBE_SECONDS if refusal.terminating else refusal.probe_at - now
        )
        return False

    async def _is_new(self, name: str, refusal: _Refusal) -> bool:
        """Whether the namespace that refused us is gone, or has been created anew."""
        with contextlib.suppress(KubeError):
            if name:
                found = await self._hub.host.read(NAMESPACES, ("", name), Object, METADATA)
                if found is None or (refusal.terminating and not found.metadata.deletion_timestamp):
                    return True
                refusal.uid = refusal.uid or found.metadata.uid
                return found.metadata.uid != refusal.uid
        return False

    async def _write(self, kind: FederatedType, entry: Entry) -> None:
        host, resource = self._hub.host, _records(kind)
        namespace, name = _record_key(kind, entry.resource.key)
        # The generation says as much as a hash would, and gives away nothing of a Secret.
        generation = f"generation-{entry.decided_generation}"
        clusters = [
            ClusterVersion(member, slot.version, slot.fingerprint)
            for member, slot in sorted(entry.slots.items())
            if slot.fingerprint
        ]
        labels = {_TYPE_LABEL: kind.target.kind}
        status = {"templateVersion": generation, "overridesVersion": generation}
        body = {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {"name": name, "labels": labels, "ownerReferences": owned_by(kind, entry)},
            "status": {**status, "clusterVersions": clusters},
        }
        entry.record_outdated = False

        async def send() -> None:
            if entry.has_record:
                await host.patch(resource, (namespace, name), body, accept=METADATA)
            else:
                await host.create(resource, namespace, body, accept=METADATA)

        try:
            await send()
        except ApiError as error:
            if error.code != (404 if entry.has_record else 409):
                raise
            entry.has_record = not entry.has_record
            await send()
        entry.has_record = True


def _record_key(kind: FederatedType, key: Key) -> Key:
    return key[0], record_name(kind.target.kind, key[1])


def _records(kind: FederatedType) -> ResourceType:
    return VERSIONS if kind.federated.namespaced else CLUSTER_VERSIONS
