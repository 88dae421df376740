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
"""In a member's `selectedBy`."""


class ClusterRef(Wire):
    name: str


class Placement(Wire):
    clusters: list[ClusterRef] | None = None
    """Members by name. When present, even if empty, the selector is ignored."""
    cluster_selector: Selector | None = None
    """Members by label. An empty selector matches all, an absent one none."""


class Operation(Wire):
    path: str
    op: Literal["add", "remove", "replace", ""] = "replace"
    value: Any = None


class Override(Wire):
    cluster_name: str = ""
    cluster_selector: Selector | None = None
    """Picks members by label. These overrides apply first, in order; the one by name last."""
    cluster_overrides: list[Operation] | None = None
    """JSON Patch operations."""
    merge: Json | None = None
    """A partial object, merged by key before the operations. `$patch: delete` removes an entry."""


class Spec(Wire):
    template: Json | None = None
    placement: Placement | None = None
    overrides: list[Override] | None = None
    retain_replicas: bool = False
    """Set the replica count only when a copy is created."""
    substitute: bool = False
    """Replace `${cluster.name}` and `${cluster.labels.KEY}` in string values."""
    readiness: bool = False
    """Report whether the copies run healthily, as the Ready condition. A rollout implies it."""
    rollout: Rollout | None = None
    """Bring changes to the members in waves, instead of all at once."""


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
        """The resource itself is being deleted, which no later edit can take back."""
        return self in (Cause.RESOURCE_DELETED, Cause.NAMESPACE_DELETED)


class RemovalHold(Wire):
    cause: Cause
    token: str
    """To let this copy go, put the token in the resource's approve-removals annotation."""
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
    status: str = ""
    message: str = ""
    remote_status: Json | None = None
    ran: str = ""
    """A digest of the self-deleting Job that has been started here, so that it runs only once."""
    ran_in: str = ""
    """The identity of the cluster in which it was started."""
    selected_by: str = ""
    """`kubefed` while the copy here is one that KubeFed made and we have not adopted."""
    health: str = ""
    """Ready, Progressing or Failed, where the resource asks for readiness."""
    hold: RemovalHold | None = None
    """Set while the deletion of this copy waits for approval."""


class Schedule(Wire):
    replicas: dict[str, int]
    placement_digest: str
    """Without its ReplicaSchedulingPreference, a schedule lasts until this placement is edited."""
    replicas_digest: str = ""
    """Of the spec's own counts. Without the preference, an edit of those ends the shares."""
    members: list[str] = []
    """The members that keep their copies once the shares have ended."""


class Status(Wire):
    observed_generation: int = 0
    conditions: list[Condition] = []
    clusters: list[MemberStatus] = []
    placement_digest: str = ""
    """A digest of spec.placement. A status without one is KubeFed's."""
    ready_clusters: str = ""
    """How many of the selected members run this generation healthily, such as 2/3."""
    schedule: Schedule | None = None
    rollout: RolloutStatus | None = None

    def condition(self, type: str) -> Condition | None:
        return next((c for c in self.conditions if c.type == type), None)


class Federated(Object):
    """Spec and status stay bytes until needed, so that a malformed one stops only itself."""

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
