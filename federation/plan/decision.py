"""What a decision rests on, and what it says."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from federation.api import markers
from federation.api.federated import Federated, Reason, Schedule, State
from federation.objects import Resource
from federation.plan.intents import Hold, Intent
from federation.plan.placement import Sites
from federation.plan.render import OutageSource, SchemaSource

UNKNOWN_PLACEMENT = "unknown"
UNTOUCHED = Hold(State.HELD)
_PAUSED_REMOVAL = Hold(State.PAUSED, "the copy is to go, but waits for `federation rollout resume`")


@dataclass(frozen=True)
class Problem:
    reason: Reason
    message: str


@dataclass(frozen=True)
class Situation:
    """Everything beyond the resource itself that its decision depends on."""

    federation: str
    target: Resource
    sites: Sites
    schemas: SchemaSource
    namespace: Federated | None = None
    """The FederatedNamespace that the resource lives in."""
    namespace_required: bool = True
    system_namespace: str = markers.SYSTEM_NAMESPACE
    adopt: bool = True
    sharded: bool = False
    enabled: bool = True
    api_going: bool = False
    """The resource is being deleted only because its CRD or the system namespace is."""
    paused: bool = False
    """The whole federation is."""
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
    placement_digest: str = UNKNOWN_PLACEMENT
    problem: Problem | None = None
    may_have_copies: bool = True
    ignored_finalizers: bool = False
    paused: bool = False
    paused_members: frozenset[str] = frozenset()
    reports_health: bool = False
    staged: bool = False
    behind: frozenset[str] = frozenset()
    """The members that a rollout keeps on another revision than the one asked for."""
    schedule: Schedule | None = None

    def intent_for(self, member: str) -> Intent:
        if intent := self.intents.get(member):
            return intent
        stopped = self.is_paused(member) and not isinstance(self.otherwise, Hold)
        return _PAUSED_REMOVAL if stopped else self.otherwise

    def is_paused(self, member: str) -> bool:
        return self.paused or member in self.paused_members
