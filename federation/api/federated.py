"""Federated<Kind>: a template, where it goes, and how it differs there."""

from enum import StrEnum
from typing import Any, Literal

import msgspec
from msgspec import Raw, field

from federation.api import markers
from federation.api.rollout import Rollout, RolloutStatus
from federation.api.selector import Requirement as Requirement
from federation.api.selector import Selector as Selector
from federation.objects import Json, Object, Wire

INHERITED = "kubefed"
"""The `selectedBy` of a copy that KubeFed made."""


class ClusterRef(Wire):
    name: str
    """The name of a KubeFedCluster. An unknown name is ignored."""


class Placement(Wire):
    clusters: list[ClusterRef] | None = None
    """Selects members by name. When present, even if empty, clusterSelector is ignored."""
    cluster_selector: Selector | None = None
    """Selects members by label. An empty selector matches all, and an absent one none."""


class Operation(Wire):
    path: str
    """A JSON Pointer into the copy, such as /spec/replicas."""
    op: Literal["add", "remove", "replace", ""] = "replace"
    """What to do at the path. Empty means replace."""
    value: Any = None
    """The value to add, or to replace with."""


class Override(Wire):
    cluster_name: str = ""
    """The member that this override is for. Give either this or clusterSelector."""
    cluster_selector: Selector | None = None
    """Picks members by label. These overrides apply in order, before the one by name."""
    cluster_overrides: list[Operation] | None = None
    """JSON Patch operations, applied after merge."""
    merge: Json | None = None
    """A partial object to merge into the copy, lists by key. `$patch: delete` removes an entry."""


class Spec(Wire):
    template: Json | None = None
    """The object to copy, without its name and namespace."""
    placement: Placement | None = None
    """The members that get a copy."""
    overrides: list[Override] | None = None
    """How the copy differs from the template in some members."""
    retain_replicas: bool = False
    """Sets the replica count only when a copy is created, so that an autoscaler can own it."""
    substitute: bool = False
    """Fills in `${cluster.name}` and `${cluster.labels.KEY}` in string values."""
    readiness: bool = False
    """Reports the copies' health in the Ready condition. A rollout turns this on too."""
    rollout: Rollout | None = None
    """Brings changes to the members in waves, instead of all at once."""


class Reason(StrEnum):
    """Why the Propagation condition is false."""

    CHECK_CLUSTERS = "CheckClusters"
    NAMESPACE_NOT_FEDERATED = "NamespaceNotFederated"
    COMPUTE_PLACEMENT_FAILED = "ComputePlacementFailed"
    INVALID_NAME = "InvalidName"
    INVALID_SPEC = "InvalidSpec"
    PROPAGATION_DISABLED = "PropagationDisabled"
    AWAITING_SCHEDULE = "AwaitingSchedule"
    DELETION_HELD = "DeletionHeld"
    ENSURE_FINALIZER_ERROR = "EnsureFinalizerError"


class State(StrEnum):
    """How things stand in one member."""

    OK = ""
    PROPAGATING = "Propagating"
    WAITING_FOR_REMOVAL = "WaitingForRemoval"
    REMOVAL_HELD = "RemovalHeld"
    HELD = "Held"
    PAUSED = "Paused"
    WAITING_FOR_ROLLOUT = "WaitingForRollout"
    CLUSTER_NOT_READY = "ClusterNotReady"
    ALREADY_EXISTS = "AlreadyExists"
    MANAGED_LABEL_FALSE = "ManagedLabelFalse"
    OTHER_FEDERATION = "ManagedByOtherFederation"
    TYPE_NOT_SERVED = "TypeNotServed"
    VERSION_NOT_SERVED = "VersionNotServed"
    FIELD_CONFLICT = "FieldConflict"
    CACHED_RETRIEVAL_FAILED = "CachedRetrievalFailed"
    COMPUTE_RESOURCE_FAILED = "ComputeResourceFailed"
    APPLY_OVERRIDES_FAILED = "ApplyOverridesFailed"
    RETRIEVAL_FAILED = "RetrievalFailed"
    CREATION_FAILED = "CreationFailed"
    CREATION_TIMED_OUT = "CreationTimedOut"
    UPDATE_FAILED = "UpdateFailed"
    UPDATE_TIMED_OUT = "UpdateTimedOut"
    DELETION_FAILED = "DeletionFailed"
    DELETION_TIMED_OUT = "DeletionTimedOut"
    LABEL_REMOVAL_FAILED = "LabelRemovalFailed"
    LABEL_REMOVAL_TIMED_OUT = "LabelRemovalTimedOut"


class Health(StrEnum):
    READY = "Ready"
    PROGRESSING = "Progressing"
    FAILED = "Failed"


class Cause(StrEnum):
    """Why a copy is to be deleted."""

    RESOURCE_DELETED = "ResourceDeleted"
    NAMESPACE_DELETED = "NamespaceDeleted"
    RESOURCE_EDITED = "ResourceEdited"
    NAMESPACE_PLACEMENT = "NamespacePlacement"
    MEMBER_LABELS = "MemberLabels"
    DRAIN = "Drain"

    @property
    def ordered(self) -> bool:
        """Whether the resource itself is being deleted. No later edit can undo that."""
        return self in (Cause.RESOURCE_DELETED, Cause.NAMESPACE_DELETED)


class RemovalHold(Wire):
    cause: Cause
    """Why the copy is to be deleted."""
    token: str
    """To approve this removal, put this in the resource's approve-removals annotation."""
    data: bool = False
    """Deleting the copy may destroy stored data."""
    recreate: bool = False
    """The copy would be created again, to change an immutable field."""


class Condition(Wire):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_update_time: str = ""
    last_transition_time: str = ""


class MemberStatus(Wire):
    """One member that holds a copy, should hold one, or may still."""

    name: str
    """The member's name."""
    status: str = ""
    """Absent if the copy is up to date. Otherwise one word for what is in the way."""
    message: str = ""
    """The cause of that status."""
    remote_status: Json | None = None
    """The copy's own status, if status collection is on for this type."""
    ran: str = ""
    """A digest of the Job with a TTL that has been started here, so that it runs only once."""
    ran_in: str = ""
    """The identity of the cluster in which that Job was started."""
    selected_by: str = ""
    """`kubefed` while the copy here is one that KubeFed made and Federation has not adopted."""
    health: str = ""
    """Ready, Progressing or Failed, where the resource asks for readiness."""
    hold: RemovalHold | None = None
    """Set while the deletion of this copy waits for approval."""


class Schedule(Wire):
    replicas: dict[str, int]
    """The replica count of each member."""
    placement_digest: str
    """A digest of spec.placement. Once the preference is deleted, a change ends the schedule."""
    replicas_digest: str = ""
    """A digest of the spec's counts. Once the preference is deleted, a change clears replicas."""
    members: list[str] = []
    """The members that keep their copies after replicas has been cleared."""


class Status(Wire):
    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    conditions: list[Condition] = []
    """Propagation, Paused during a pause and, with readiness, Ready, Reconciling and Stalled."""
    clusters: list[MemberStatus] = []
    """Each member that has a copy, should have one, or may still have one."""
    placement_digest: str = ""
    """A digest of spec.placement. A status without one was written by KubeFed."""
    ready_clusters: str = ""
    """How many of the selected members run this generation healthily, such as 2/3."""
    schedule: Schedule | None = None
    """The result of the ReplicaSchedulingPreference of the same name."""
    rollout: RolloutStatus | None = None
    """The progress of the staged rollout."""

    def condition(self, type: str) -> Condition | None:
        return next((c for c in self.conditions if c.type == type), None)


class Federated(Object):
    """Spec and status are decoded on use, so that a malformed resource cannot fail a list."""

    spec: Raw = field(default_factory=lambda: Raw(b"{}"))
    status: Raw = field(default_factory=lambda: Raw(b"{}"))

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def paused(self) -> bool:
        return markers.is_set(self.metadata.annotations, markers.PAUSED)

    @property
    def observed(self) -> bool:
        """Whether status is about the current spec."""
        return self.read_status().observed_generation == self.metadata.generation

    @property
    def has_finalizer(self) -> bool:
        return markers.FINALIZER in self.metadata.finalizers

    def read_spec(self) -> Spec:
        """Raises msgspec.ValidationError if the spec is malformed."""
        return _specs.decode(self.spec)

    def read_status(self) -> Status:
        try:
            return _statuses.decode(self.status)
        except msgspec.ValidationError:
            return Status()


_specs = msgspec.json.Decoder(Spec)
_statuses = msgspec.json.Decoder(Status)
_resources = msgspec.json.Decoder(Federated)


def read_federated(raw: Raw | bytes) -> Federated:
    """Decodes a resource for a cache, keeping nothing of the buffer or of kubectl's copy of it."""
    resource = _resources.decode(raw)
    resource.spec = resource.spec.copy()
    resource.status = resource.status.copy()
    resource.metadata.annotations.pop(markers.LAST_APPLIED, None)
    return resource
