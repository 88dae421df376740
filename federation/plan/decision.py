"""The inputs of the decision about one resource, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from federation.api import markers
from federation.api.federated import Cause, Federated, Reason, Schedule, State
from federation.objects import ResourceType
from federation.plan.intents import Hold, Intent, Remove
from federation.plan.placement.selection import Clusters
from federation.plan.render.template import OutageSource, SchemaSource

UNTOUCHED = Hold(State.HELD)
_PAUSED_REMOVAL = Hold(State.PAUSED, "the copy is to go, but waits for `federation rollout resume`")


@dataclass(frozen=True)
class Problem:
    reason: Reason
    message: str


class DeletedWith(Enum):
    """What a resource's deletion is a part of."""

    NOTHING = auto()
    NAMESPACE = auto()
    API = auto()
    """Its CRD or the system namespace. Deleting those is no order to delete the workloads."""


@dataclass(frozen=True)
class PlanInput:
    """Everything beyond the resource itself that its decision depends on."""

    federation: str
    target: ResourceType
    clusters: Clusters
    schemas: SchemaSource
    namespace: Federated | None = None
    """The FederatedNamespace that the resource lives in."""
    namespace_required: bool = True
    system_namespace: str = markers.SYSTEM_NAMESPACE
    adopt: bool = True
    sharded: bool = False
    enabled: bool = True
    deleted_with: DeletedWith = DeletedWith.NOTHING
    paused: bool = False
    """The whole federation is paused."""
    paused_members: frozenset[str] = frozenset()
    has_preference: bool = False
    """A ReplicaSchedulingPreference names the resource."""
    revisions: Mapping[int, bytes] = field(default_factory=dict)
    """The stored revisions of the resource."""
    outage: OutageSource = lambda _member: None


@dataclass(slots=True)
class Decision:
    otherwise: Intent
    """For every member that `intents` does not name."""
    intents: dict[str, Intent] = field(default_factory=dict)
    selected: frozenset[str] = frozenset()
    placed: frozenset[str] = frozenset()
    """What the resource's own placement selects, before its namespace or a drain narrows it."""
    closed: frozenset[str] = frozenset()
    """The members that are drained, or limited to another namespace."""
    barred: frozenset[str] = frozenset()
    """The members that its FederatedNamespace keeps it out of."""
    by_labels: bool = False
    """Whether the members' labels bear on the resource's own placement."""
    namespace_by_labels: bool = False
    placement_digest: str = "unknown"
    problem: Problem | None = None
    may_have_copies: bool = True
    ignored_finalizers: bool = False
    paused: bool = False
    paused_members: frozenset[str] = frozenset()
    reports_health: bool = False
    staged: bool = False
    behind: frozenset[str] = frozenset()
    """The members that a rollout keeps on another revision than the one asked for."""
    replicas_digest: str = ""
    """Set along with a schedule, or a preference."""
    rolling_back: bool = False
    schedule: Schedule | None = None

    def intent_for(self, member: str, relabelled: bool = True) -> Intent:
        """`relabelled`: the member's labels may have changed since its copy was last right."""
        if intent := self.intents.get(member):
            return intent
        if self.is_paused(member) and not isinstance(self.otherwise, Hold):
            return _PAUSED_REMOVAL
        if isinstance(self.otherwise, Remove):
            return Remove(self.otherwise.options, self.cause_in(member, self.otherwise, relabelled))
        return self.otherwise

    def cause_in(self, member: str, removal: Remove, relabelled: bool) -> Cause:
        """The resource's own change is the cause, unless something else excludes the member."""
        if removal.cause.ordered:
            return removal.cause
        if member in self.closed:
            return Cause.DRAIN
        if relabelled and (self.namespace_by_labels if member in self.barred else self.by_labels):
            return Cause.MEMBER_LABELS
        return Cause.NAMESPACE_PLACEMENT if member in self.barred else removal.cause

    def is_paused(self, member: str) -> bool:
        return self.paused or member in self.paused_members
