"""What the parts of the sync controller share, and how they ask each other for work."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from federation.api.federated import Federated
from federation.api.scheduling import Preference, PreferenceSpec
from federation.api.settings import Settings
from federation.api.versions import VersionStatus
from federation.clusters.registry import ClusterRegistry
from federation.controllers.rollout.revisions import Revisions
from federation.controllers.sync.courtesy import Courtesy
from federation.controllers.sync.state import Entry, FederatedType, Ref, namespace_of
from federation.kube.client import Client
from federation.kube.events import Recorder
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.objects import NAMESPACES, Key
from federation.plan.intents import Hold
from federation.plan.placement.selection import Clusters

if TYPE_CHECKING:
    from federation.controllers.sync.lane import Lane

PATIENCE_SECONDS = 0.5
_GATHER_SECONDS = 0.1
_CHURN_SECONDS = 5
_PROMPT_CHURN = 5
# More would only queue in the host, ahead of the users' own edits.
_STATUS_WRITERS = 6


class Hub:
    def __init__(
        self, host: Client, settings: Settings, roster: ClusterRegistry, events: Recorder
    ) -> None:
        self.host = host
        self.settings = settings
        self.roster = roster
        self.events = events
        self.host_identity = ""
        self.sites: Clusters = {}
        self.types: dict[str, FederatedType] = {}
        self.lanes: dict[str, Lane] = {}
        self.records: dict[str, VersionStatus] = {}
        """The version records found at the start, by owner, until their entries take them in."""
        self.unplanned: dict[Ref, float] = {}
        """Since when each resource has waited to be planned, oldest first."""
        self.turns_under_way = 0
        """In all lanes."""
        self.courtesy = Courtesy()
        self.admissions = WorkQueue[Ref]("finalizers", 32, namespace_of)
        self.plans = WorkQueue[Ref]("plans", 1, namespace_of)
        self.statuses = WorkQueue[Ref]("statuses", _STATUS_WRITERS, namespace_of)
        self.schedules = WorkQueue[Ref]("schedules", 8, namespace_of)
        self.preferences = Informer(
            msgspec.json.Decoder(Preference).decode, self._preference_changed
        )
        self.revisions = Revisions(host, settings, self.types, self.replan)
        self.paused_members = frozenset[str]()

    @property
    def federation(self) -> str:
        return self.settings.config.identity or self.host_identity

    @property
    def namespaces(self) -> FederatedType | None:
        return self.types.get(NAMESPACES.name)

    def owns(self, key: Key) -> bool:
        return self.settings.shards.owns(key[0])

    def namespace_entry(self, namespace: str) -> Entry | None:
        return self.namespaces.entries.get((namespace, namespace)) if self.namespaces else None

    def federated_namespace(self, namespace: str) -> Federated | None:
        entry = self.namespace_entry(namespace)
        return entry.resource if entry else None

    def preference(self, ref: Ref) -> PreferenceSpec | None:
        preference = self.preferences.get(ref[1])
        spec = preference.spec if preference else None
        return spec if spec and spec.target_kind == ref[0].federated.kind else None

    def is_paused(self, member: str, namespace: str) -> bool:
        federated = self.federated_namespace(namespace)
        paused = self.settings.config.paused or member in self.paused_members
        return paused or (federated is not None and federated.paused)

    def rewatch(self, kind: FederatedType) -> None:
        for lane in self.lanes.values():
            if lane.session:
                lane.session.watch(kind)

    def ask_status(self, ref: Ref, asking: bool) -> None:
        """A type's watches carry whole objects only while one of its resources needs them."""
        kind, key = ref
        before = kind.watches_status
        (kind.asking_status.add if asking else kind.asking_status.discard)(key)
        if kind.watches_status != before:
            self.rewatch(kind)

    def replan(self, kind: FederatedType, keys: Iterable[Key], backlog: bool = False) -> None:
        for key in keys:
            if entry := kind.entries.get(key):
                entry.stale = True
                self.unplanned.setdefault((kind, key), time.monotonic())
                self.plans.add((kind, key), backlog)

    def replan_all(self) -> None:
        for kind in self.types.values():
            self.replan(kind, kind.entries, backlog=True)

    def has_planned(self, changed_at: float) -> bool:
        """Whether every resource that was waiting at that moment has had its turn."""
        return next(iter(self.unplanned.values()), float("inf")) > changed_at

    def worth_waiting(self, entry: Entry) -> bool:
        """Whether a member that keeps pace has yet to answer for this resource."""
        return any(
            slot.pending and not isinstance(slot.intent, Hold) and self.lanes[name].brisk
            for name, slot in entry.slots.items()
        )

    def report(self, ref: Ref, entry: Entry) -> None:
        if self.worth_waiting(entry):
            self.statuses.add_after(ref, PATIENCE_SECONDS)
        else:
            self.statuses.add(ref)

    def report_churn(self, ref: Ref, entry: Entry) -> None:
        """For changes in a copy's status: a few are reported promptly, a stream of them seldom."""
        now = time.monotonic()
        if now >= entry.churn_due:
            earliest = now - _PROMPT_CHURN * _CHURN_SECONDS
            entry.churn_spent_until = max(entry.churn_spent_until, earliest) + _CHURN_SECONDS
            entry.churn_due = max(now + _GATHER_SECONDS, entry.churn_spent_until)
        self.statuses.add_after(ref, entry.churn_due - now)

    def _preference_changed(self, old: Preference | None, new: Preference | None) -> None:
        key = next(preference for preference in (new, old) if preference).key
        for kind in self.types.values():
            self.replan(kind, [key])

    def tell(
        self, kind: FederatedType, entry: Entry, reason: str, message: str, warning: bool = False
    ) -> None:
        self.events.record(kind.federated, entry.resource.metadata, reason, message, warning)
