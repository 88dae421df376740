"""What we know of an object in a member, and what that lets us do to it."""

import sys

import msgspec
from msgspec import Raw, field

from federation.api import markers
from federation.api.federated import Health, State
from federation.objects import Json, Key, Wire, numeric_version
from federation.plan.copy import fieldsets
from federation.plan.copy.fieldsets import Path
from federation.plan.copy.managed_fields import (
    STAMP_FIELD,
    FieldsEntry,
    conflicting_fields,
    has_ancient_changes,
    user_tool_fields,
)
from federation.plan.copy.owned import OwnedFields, owned_fields
from federation.plan.copy.readiness import failure_counts_from, health_of
from federation.plan.digest import digest
from federation.plan.intents import Hold, Write


class _Labels(Wire, gc=False):
    managed: str = field(default="", name=markers.MANAGED)
    shard: str = field(default="", name=markers.SHARD)
    kubefed_managed: str = field(default="", name=markers.KUBEFED_MANAGED)


class _Annotations(Wire, gc=False):
    stamp: str = field(default="", name=markers.STAMP)


class _Owner(Wire, gc=False):
    uid: str
    kind: str


class _Metadata(Wire):
    name: str
    uid: str = ""
    resource_version: str = ""
    namespace: str = ""
    generation: int = 0
    deletion_timestamp: str | None = None
    labels: _Labels = field(default_factory=_Labels)
    annotations: _Annotations = field(default_factory=_Annotations)
    finalizers: list[str] = []
    owner_references: list[_Owner] = []
    managed_fields: list[FieldsEntry] = []


class LiveObject(Wire):
    """An object as a member sent it. It refers to the whole buffer, so it is never cached."""

    metadata: _Metadata
    api_version: str = ""
    kind: str = ""
    spec: Raw = field(default_factory=Raw)
    status: Raw = field(default_factory=Raw)


class Copy(msgspec.Struct, frozen=True, gc=False):
    """The few facts that are cached for each object."""

    key: Key
    uid: str
    resource_version: str
    generation: int = 0
    labelled: bool = False
    stamp: markers.Stamp | None = None
    has_shard: bool = False
    opted_out: bool = False
    from_kubefed: bool = False
    fingerprint: str = ""
    """Changes when we write, and when anyone changes or removes a field of ours."""
    edits: tuple[Path, ...] = ()
    """The fields outside metadata that kubectl or Helm manages."""
    owned: OwnedFields = owned_fields([])
    finished: bool = False
    """For a Job: its controller has given it a condition."""
    terminating: bool = False
    finalizers: tuple[str, ...] = ()
    status: bytes = b""
    """Only where the type's status is watched, as is health."""
    health: Health | None = Health.READY
    """None if it has no status to judge by."""
    failed_from: float = 0
    """Before this Unix time, a failure may be left over from before our last write."""

    @property
    def numeric_version(self) -> int:
        return numeric_version(self.resource_version)

    @property
    def preconditions(self) -> dict[str, str]:
        return {"uid": self.uid, "resourceVersion": self.resource_version}

    @property
    def version(self) -> str:
        """As a version record has it."""
        return f"gen:{self.generation}" if self.generation else f"rv:{self.resource_version}"

    @property
    def sync_fields(self) -> tuple[object, ...]:
        """While these stay the same, a worker need not look again, however the status changes."""
        return self.fingerprint, self.opted_out, self.edits, self.terminating, self.finalizers


read_live = msgspec.json.Decoder(LiveObject).decode


def observe(live: LiveObject, with_status: bool = False) -> Copy:
    metadata, labels = live.metadata, live.metadata.labels
    stamp = metadata.annotations.stamp
    owned, finished = owned_fields(metadata.managed_fields), False
    for manager in metadata.managed_fields:
        if manager.subresource == "status" and not finished:
            finished = b'"f:conditions"' in bytes(manager.fields_v1)
    terminating = metadata.deletion_timestamp is not None
    health = _health(live) if with_status else Health.READY
    return Copy(
        (sys.intern(metadata.namespace), sys.intern(metadata.name)),
        metadata.uid,
        metadata.resource_version,
        metadata.generation,
        labelled=labels.managed == "true",
        stamp=markers.read_stamp(stamp),
        has_shard=bool(labels.shard),
        opted_out="false" in (labels.managed, labels.kubefed_managed),
        from_kubefed=labels.kubefed_managed == "true",
        fingerprint=digest(metadata.uid.encode(), stamp.encode(), *owned.entries),
        edits=tuple(sorted(user_tool_fields(metadata.managed_fields))),
        owned=owned,
        finished=finished,
        terminating=terminating,
        finalizers=tuple(metadata.finalizers) if terminating else (),
        status=bytes(live.status) if with_status else b"",
        health=health,
        failed_from=_failed_from(live) if health is Health.FAILED else 0,
    )


def _health(live: LiveObject) -> Health | None:
    return health_of(live.api_version, live.kind, live.metadata.generation, live.spec, live.status)


def _failed_from(live: LiveObject) -> float:
    writes = (manager.time or "" for manager in live.metadata.managed_fields if manager.is_ours)
    return failure_counts_from(live.spec, live.status, max(writes, default=""))


def is_ours(copy: Copy, federation: str) -> bool:
    """Labelled, and stamped by this federation for any owner. Such a copy may be released."""
    stamped = copy.stamp is not None and copy.stamp.federation == federation
    return stamped and copy.labelled and not copy.opted_out


def may_delete(copy: Copy, federation: str, uid: str, generation: int) -> bool:
    """Ours, for this very owner, and not of a later generation, as after restoring the host."""
    stamp = copy.stamp
    if stamp is None or not is_ours(copy, federation):
        return False
    return stamp.uid == uid and stamp.generation <= generation


def release_patch(copy: Copy) -> Json:
    """A merge patch that takes our marks off this very object, and KubeFed's if it had them."""
    labels = dict.fromkeys([markers.MANAGED, markers.SHARD, markers.KUBEFED_MANAGED])
    return {
        "metadata": {**copy.preconditions, "labels": labels, "annotations": {markers.STAMP: None}}
    }


def refusal(copy: Copy, write: Write) -> Hold | None:
    """Why this object must not be written, if it must not."""
    if copy.opted_out:
        advice = "the object is labelled managed=false; remove that label to let it be written"
        return Hold(State.MANAGED_LABEL_FALSE, advice)
    if copy.stamp and copy.stamp.federation != write.stamp.federation:
        advice = (
            "the object belongs to another federation; if that is this one on an earlier host, "
            f"set spec.identity in the KubeFedConfig to {copy.stamp.federation}"
        )
        return Hold(State.OTHER_FEDERATION, advice)
    if not copy.stamp and not write.adopt:
        return Hold(State.ALREADY_EXISTS, "the object exists and adoption is off; allow it")
    return None


def has_desired_hash(copy: Copy, write: Write) -> bool:
    """Whether we wrote this content for this owner, and nobody has added to it by hand."""
    return not copy.edits and _is_stamped_for(copy, write)


def is_intact(live: LiveObject, raw: bytes, write: Write) -> bool:
    """Whether every field of the template is still ours, and so still as we wrote it."""
    managers, wanted = live.metadata.managed_fields, write.document()
    # In our entry, a map that has lost all its keys to others looks like one that we own whole.
    if conflicting_fields(managers, wanted) or has_ancient_changes(managers, wanted):
        return False
    tree = owned_fields(managers).tree()
    return bool(tree) and fieldsets.covers(tree, _tracked(write), msgspec.json.decode(raw))


def has_plain_drift(copy: Copy, write: Write) -> bool:
    """Whether a field of ours is surely gone, and one forced apply would put everything right."""
    tree = copy.owned.tree()
    has_stamp = STAMP_FIELD in fieldsets.paths(tree)
    if not (has_stamp and _is_stamped_for(copy, write)) or copy.owned.needs_takeover(write):
        return False
    wanted = _tracked(write)
    only_changed = fieldsets.names(wanted, *copy.edits)
    return only_changed and not fieldsets.covers(tree, wanted, wanted)


def _is_stamped_for(copy: Copy, write: Write) -> bool:
    stamp, wanted = copy.stamp, write.stamp
    if stamp is None or stamp.hash != wanted.hash:
        return False
    return may_delete(copy, wanted.federation, wanted.uid, wanted.generation)


def _tracked(write: Write) -> Json:
    """The write without its kind and name, which managedFields never lists."""
    wanted = write.document()
    del wanted["apiVersion"], wanted["kind"], wanted["metadata"]["name"]
    wanted["metadata"].pop("namespace", None)
    return wanted
