"""What the controller remembers: types, their resources, and each resource's place in a member."""

from dataclasses import dataclass, field

import msgspec

from federation.api.federated import Federated, RemovalHold, Schedule, State
from federation.api.typeconfig import TypeConfig
from federation.controllers.sync.fight import Fight
from federation.kube.informer import Informer
from federation.objects import Key
from federation.plan.budget import Removal
from federation.plan.copy.readiness import has_status
from federation.plan.decision import Decision, DeletedWith
from federation.plan.intents import Body, Intent, Write

Labels = list[dict[str, str]]
"""A member's labels, under each of its names."""


class Outcome(msgspec.Struct, frozen=True, gc=False):
    state: State
    message: str = ""
    gone: bool = False
    """The member holds nothing of this resource."""
    retry: bool = False
    """Nothing we watch will say when this changes, so try again with backoff."""
    recheck_in: float = 0


DONE = Outcome(State.OK)
GONE = Outcome(State.OK, gone=True)
SOON = Outcome(State.PROPAGATING, retry=True)


@dataclass(slots=True, eq=False)
class Slot:
    """One resource in one member. It exists while the member should hold a copy, or may."""

    intent: Intent
    outcome: Outcome | None = None
    """The latest for this intent."""
    pending: bool = True
    on_record: bool = True
    """False while we are only making sure, of a member that we have no reason to suspect."""
    unrecorded: bool = False
    """We came upon the copy, and the member has not been selected since."""
    inherited: bool = False
    """KubeFed may have left a copy here that we have not stamped."""
    labels: Labels | None = None
    """The member's, when the copy was last known to be right."""
    fingerprint: str = ""
    """Of the copy when it was last known to be right."""
    version: str = ""
    written: Body | None = None
    """What the copy was when it was last known to be right."""
    takes_patches: bool = True
    ran: str = ""
    ran_in: str = ""
    ran_and_failed: str = ""
    """Equal to `ran` if the Job had failed when it deleted itself."""
    may_remove: str = ""
    """The uid of the copy that the deletion budget has let go."""
    hold: RemovalHold | None = None
    recreation: Removal | None = None
    """Set while the intent can be met only by deleting the copy first."""
    takes_claims: bool | None = None
    """For a StatefulSet that is to go, once it has been read."""
    waiting_since: float = 0
    lost_create: bool = False
    """A create went unanswered, so the copy may yet appear."""
    fight: Fight | None = None

    def has_written(self, write: Write) -> bool:
        return self.written is not None and self.written.hash == write.body.hash

    def meet(self, identity: str) -> None:
        """A Job that ran in another cluster of this name has yet to run in this one."""
        if identity and self.ran_in not in ("", identity):
            self.ran, self.written = "", None
        self.ran_in = identity or self.ran_in

    @property
    def gone(self) -> bool:
        return self.outcome is not None and self.outcome.gone

    @property
    def listed(self) -> bool:
        """Whether status names this member."""
        return self.on_record and not self.gone


@dataclass(slots=True, eq=False)
class Entry:
    """One federated resource, for as long as its uid lasts."""

    resource: Federated
    changed_at: float
    found_finalized: bool
    """It had the finalizer when we first saw it, so an earlier controller may have written."""
    decision: Decision | None = None
    decided_generation: int = 0
    stale: bool = True
    """Something has changed since the decision was made."""
    deleted_with: DeletedWith | None = None
    """Known once a deletion has been checked against the host."""
    orphaning: bool | None = None
    """Whether it was deleted with `--cascade=orphan`. None unless we watched that happen."""
    slots: dict[str, Slot] = field(default_factory=dict)
    planned_at: float = 0
    has_record: bool = False
    record_outdated: bool = False
    collected: str = ""
    """A digest of the status object that the host has."""
    schedule: Schedule | None = None
    """The scheduler's latest, which counts once it is in status."""
    churn_due: float = 0
    churn_spent_until: float = 0


class FederatedType:
    resources: Informer[Federated]

    def __init__(self, config: TypeConfig) -> None:
        self.name = config.metadata.name
        self.config = config
        self.target = config.target
        self.federated = config.federated
        self.enabled = False
        self.collects_status = False
        self.asking_status: set[Key] = set()
        """The resources whose readiness or replicas we follow."""
        self.entries: dict[Key, Entry] = {}
        self.asking_members: set[Key] = set()
        """The resources whose rendering depends on a member's schema, or on its being up."""

    @property
    def watches_status(self) -> bool:
        return (self.collects_status or bool(self.asking_status)) and has_status(self.target)

    def __repr__(self) -> str:
        return self.name


Ref = tuple[FederatedType, Key]


def namespace_of(ref: Ref) -> str:
    return ref[1][0]
