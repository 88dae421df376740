"""Applies the deletion budget to one member's removals."""

import asyncio
import time
from typing import TYPE_CHECKING

import structlog

from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.api.federated import State
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.job import Job
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import Entry, FederatedType, Outcome, Ref, Slot
from federation.kube.errors import ApiError
from federation.kube.tasks import wait_for
from federation.plan.budget import INHERITED, VOLUME_TYPES, Budget, Removal, hold_message, is_direct
from federation.plan.copies import Copy, may_delete
from federation.plan.intents import Remove

if TYPE_CHECKING:
    from federation.controllers.sync.lane import Lane

log = structlog.get_logger()
_SETTLING_SECONDS = 0.01, 0.25
_UNJUDGED = Outcome(State.PROPAGATING)

_Waiting = dict[Removal, tuple[Ref, Slot]]


class Holds:
    def __init__(self, hub: Hub, lane: "Lane") -> None:
        self._hub = hub
        self._lane = lane
        self._limits = hub.settings.config.deletion_budget
        self._budget = Budget(self._limits, hub.roster.held(lane.name))
        self._held: set[str] = set()
        self._due = asyncio.Event()

    def reconsider(self) -> None:
        if self._budget.held:
            self._due.set()

    def permit(self, job: Job, copy: Copy) -> Outcome | None:
        """None if the copy may be deleted. Otherwise its turn comes again when that changes."""
        if job.slot.may_remove == copy.uid or not self._counts(job.entry, job.slot):
            return None
        if job.cache is None:
            cache = job.session.caches.get(job.kind)
            if cache is None or not cache.answered:
                return _UNJUDGED
            advice = "the member's copies cannot be watched, so the removals cannot be counted"
            return Outcome(State.REMOVAL_HELD, advice, retry=True)
        if copy.uid in self._held:
            return Outcome(State.REMOVAL_HELD, hold_message(self._lane.name))
        self._due.set()
        return _UNJUDGED

    async def run(self, session: Session) -> None:
        self.reconsider()
        while True:
            await wait_for(self._due, None)
            # A change is judged whole, so first every resource that it touches must be known.
            pause, longest = _SETTLING_SECONDS
            while not self._settled(session):
                await asyncio.sleep(pause)
                pause = min(pause * 2, longest)
            started = time.monotonic()
            if (waiting := self._waiting()) is None:
                self._due.set()
                await asyncio.sleep(longest)
            else:
                self._judge(waiting)
            # Judging walks every copy, so it gets at most a tenth of our time.
            await asyncio.sleep(10 * (time.monotonic() - started))

    def _counts(self, entry: Entry, slot: Slot) -> bool:
        return self._limits.direct_removals_per_minute is not None or not self._direct(entry, slot)

    def _direct(self, entry: Entry, slot: Slot) -> bool:
        decision = entry.decision
        return decision is not None and is_direct(decision, self._lane.name, slot.selected_by)

    def _settled(self, session: Session) -> bool:
        types = self._hub.types.values()
        watched = [
            kind
            for kind in types
            if kind.enabled
            and session.reaches(kind.target, session.namespace)
            and session.served(kind.target)
        ]
        return (
            session.catalog.discovery is not None
            and bool(types)
            and self._hub.plans.idle
            and self._hub.admissions.idle
            and all(_is_known(kind) for kind in types)
            and all(kind in session.caches and session.caches[kind].answered for kind in watched)
        )

    def _judge(self, waiting: _Waiting) -> None:
        lane = self._lane
        before = self._hub.roster.held(lane.name)
        approval = lane.member.cluster.metadata.annotations.get(markers.APPROVE_REMOVALS, "")
        allowed = self._budget.judge(list(waiting), approval, time.monotonic())
        for removal, (ref, slot) in waiting.items():
            if removal.uid in allowed:
                slot.may_remove = removal.uid
            if removal.uid in allowed or removal.uid not in self._held:
                lane.queue.add(ref, backlog=True)
        self._held = {removal.uid for removal in waiting} - allowed
        held = self._budget.held
        if held != before:
            self._hub.roster.hold(lane.name, held)
        if held and not before:
            message = f"{held.count} removals are held; run `federation approve {lane.name}`"
            log.warning("removals held", cluster=lane.name, count=held.count)
            cluster = lane.member.cluster.metadata
            self._hub.events.record(CLUSTERS, cluster, "RemovalsHeld", message, warning=True)

    def _waiting(self) -> _Waiting | None:
        """Every copy that is to be deleted and has not been let go, whether or not it has asked.

        None while some of KubeFed's copies have yet to be looked at: our watch cannot see those.
        """
        lane, waiting = self._lane, {}
        for kind in self._hub.types.values():
            for key, entry in kind.entries.items():
                ref = kind, key
                slot = lane.slot_for(ref, entry)
                if not (slot and isinstance(slot.intent, Remove) and self._counts(entry, slot)):
                    continue
                unclaimed = slot.selected_by == INHERITED and not lane.copy_of(ref)
                if unclaimed and slot.pending and lane.knows(kind):
                    return None
                uid = self._doomed(ref, entry, slot)
                if uid and slot.may_remove != uid:
                    removal = Removal(uid, self._direct(entry, slot), kind.name in VOLUME_TYPES)
                    waiting[removal] = ref, slot
        return waiting

    def _doomed(self, ref: Ref, entry: Entry, slot: Slot) -> str | None:
        """The uid of the copy that would go. For one that we cannot see, its resource's."""
        metadata = entry.resource.metadata
        if copy := self._lane.copy_of(ref):
            ours = may_delete(copy, self._hub.federation, metadata.uid, metadata.generation)
            return copy.uid if ours and not copy.terminating else None
        return metadata.uid if slot.listed and not self._lane.knows(ref[0]) else None


def _is_known(kind: FederatedType) -> bool:
    """Whether the host has listed the type's resources, or will not. A passing fault is neither."""
    error = kind.resources.error
    return kind.resources.listed.is_set() or (
        isinstance(error, ApiError) and error.code in (403, 404)
    )
