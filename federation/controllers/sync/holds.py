"""Applies the deletion budget to one member's removals."""

import asyncio
import secrets
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec
import structlog

from federation.api import markers
from federation.api.cluster import CLUSTERS, BudgetStatus, Tally
from federation.api.federated import State
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.job import Job
from federation.controllers.sync.removals import (
    Candidate,
    candidate,
    count_copies,
    is_settled,
    needs_a_look,
)
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import Outcome, Ref
from federation.kube.tasks import wait_for
from federation.plan.budget import Removal, countable, is_free, submit, tally_of
from federation.plan.digest import digest
from federation.plan.holds import (
    UNJUDGED,
    approves,
    covers,
    describe,
    held_as,
    held_removals,
    hold_for,
)
from federation.plan.intents import Remove
from federation.plan.names import resource_key

if TYPE_CHECKING:
    from federation.controllers.sync.lane import Lane

log = structlog.get_logger()
_POLL_SECONDS = 0.01, 0.25
# Removals this close together, as from one `kubectl apply`, are judged as one change.
_QUIET_SECONDS = 1
_LONGEST_CHANGE_SECONDS = 10
_UNJUDGED = Outcome(State.PROPAGATING)


class Holds:
    def __init__(self, hub: Hub, lane: "Lane") -> None:
        self._hub = hub
        self._lane = lane
        self._limits = hub.settings.config.deletion_budget
        self._refs: set[Ref] = set()
        """The resources that may have a removal or a hold here, beside those with a copy."""
        self._round: int | None = None
        """The round that has our tally, until we have acted on its verdict."""
        self._tallied: set[Removal] = set()
        self._asked_at = self._changed_at = 0.0
        self._due = asyncio.Event()

    def note(self, ref: Ref) -> None:
        """The resource has a new intent for this member."""
        entry = ref[0].entries.get(ref[1])
        slot = entry.slots.get(self._lane.name) if entry else None
        if slot and (slot.hold or isinstance(slot.intent, Remove)):
            self._refs.add(ref)
            if slot.hold:
                self._due.set()
        else:
            self._refs.discard(ref)
        self.reconsider()

    def reconsider(self) -> None:
        self._changed_at = time.monotonic()
        held = self._hub.roster.held(self._lane.name)
        if held or self._round is not None or self._status.tallies:
            self._due.set()

    def permit(self, job: Job, removal: Removal) -> Outcome | None:
        """None if the copy may be deleted. Otherwise its turn comes again when that changes."""
        hold = job.slot.hold
        if job.slot.may_remove == removal.uid or (is_free(removal, self._limits) and not hold):
            return None
        if job.cache is None:
            cache = job.session.caches.get(job.kind)
            if cache is None or not cache.answered:
                return _UNJUDGED
            advice = "the member's copies cannot be watched, so the removals cannot be counted"
            return Outcome(State.REMOVAL_HELD, advice, retry=True)
        if hold and covers(hold, removal):
            self._due.set()  # An approval may have come while it was not asked for.
            return Outcome(State.REMOVAL_HELD, describe(hold, removal.namespace, job.member))
        self._asked_at = time.monotonic()
        self._due.set()
        return _UNJUDGED

    async def run(self, session: Session) -> None:
        self.reconsider()
        while True:
            await wait_for(self._due, None)
            await self._until_settled(session)
            started = time.monotonic()
            candidates = self._candidates(session)
            fresh = [] if candidates is None else self._judge(candidates)
            # Judging walks every copy, so it gets at most a tenth of our time.
            pause = 10 * (time.monotonic() - started)
            if candidates is None or not await self._submit(session, candidates, fresh):
                self._due.set()
                pause = max(pause, _POLL_SECONDS[1])
            await asyncio.sleep(pause)

    @property
    def _status(self) -> BudgetStatus:
        return self._lane.member.cluster.status.deletion_budget or BudgetStatus()

    async def _until_settled(self, session: Session) -> None:
        """A change is judged whole, so first every resource that it touches must be known."""
        (pause, longest), latest = _POLL_SECONDS, time.monotonic() + _LONGEST_CHANGE_SECONDS
        while True:
            quiet = time.monotonic() >= min(self._asked_at + _QUIET_SECONDS, latest)
            if quiet and is_settled(self._hub, session, max(self._asked_at, self._changed_at)):
                return
            await asyncio.sleep(pause)
            pause = min(pause * 2, longest)

    def _candidates(self, session: Session) -> list[Candidate] | None:
        """All of them, whether or not they have asked. None while some cannot be told yet."""
        lane, found = self._lane, []
        with_copies = {
            (kind, resource_key(copy.key, kind.target))
            for kind, cache in session.caches.items()
            for copy in cache
        }
        for ref in self._refs | with_copies:
            kind, key = ref
            entry = kind.entries.get(key) if self._hub.types.get(kind.name) is kind else None
            if not (entry and (slot := lane.slot_for(ref, entry))):
                self._refs.discard(ref)
                continue
            copy, watched = lane.copy_of(ref), lane.knows(kind)
            if watched and needs_a_look(kind, slot, copy):
                return None
            each = candidate(ref, entry, slot, copy, watched, self._hub.federation)
            if each and (slot.hold or not is_free(each.removal, self._limits)):
                found.append(each)
        return found

    def _judge(self, candidates: list[Candidate]) -> list[Removal]:
        """Acts on a verdict and on approvals. Returns the removals that still need a round."""
        self._recover(candidates)
        self._take_verdict(candidates)
        for each in candidates:
            if each.wanted and each.slot.hold and not covers(each.slot.hold, each.removal):
                self._hold(each)
        self._take_approvals(candidates)
        fresh = [each for each in candidates if _is_fresh(each)]
        counted = countable((each.removal for each in fresh), _held(candidates))
        uids = {removal.uid for removal in counted}
        for each in fresh:
            if each.removal.uid not in uids:
                self._hold(each)
        self._publish(candidates)
        return counted

    def _recover(self, candidates: list[Candidate]) -> None:
        """The member may count holds that the resources' statuses do not name.

        Then all that waits is held again. With the copies' uids as tokens, an unchanged set keeps
        the token that the member has.
        """
        if self._hub.roster.held(self._lane.name) is not UNJUDGED:
            return
        status = self._lane.member.cluster.status
        stored = status.held_by_shard.get(
            str(self._hub.settings.shards.first), status.held_removals
        )
        if stored and len(_held(candidates)) < stored.count:
            for each in filter(_is_fresh, candidates):
                self._hold(each, each.removal.uid)

    def _take_verdict(self, candidates: list[Candidate]) -> None:
        status = self._status
        if self._round is None or status.round == self._round:
            return
        # Any other number means that the status was replaced, and then the tally is made again.
        judged = self._tallied if status.round == self._round + 1 else set()
        self._round, self._tallied = None, set()
        for each in candidates:
            if _is_fresh(each) and each.removal in judged:
                (self._let_go if each.removal.budget in status.granted else self._hold)(each)

    def _take_approvals(self, candidates: list[Candidate]) -> None:
        whole = held_removals([each.slot.hold for each in candidates if each.slot.hold])
        everything = whole is not None and approves(self._lane.member.cluster.metadata, whole.token)
        for each in candidates:
            hold, owner = each.slot.hold, each.entry.resource.metadata
            if hold and each.wanted and (everything or approves(owner, hold.token)):
                self._let_go(each)

    def _hold(self, each: Candidate, token: str = "") -> None:
        """Each hold has a new token, so that no approval can be older than the hold."""
        each.slot.hold = hold_for(each.removal, token or secrets.token_hex(8))
        self._refs.add(each.ref)
        self._lane.queue.add(each.ref, backlog=True)
        self._hub.report(each.ref, each.entry)

    def _let_go(self, each: Candidate) -> None:
        each.slot.hold, each.slot.may_remove = None, each.removal.uid
        self._lane.queue.add(each.ref, backlog=True)

    def _publish(self, candidates: list[Candidate]) -> None:
        name, roster = self._lane.name, self._hub.roster
        before = roster.held(name)
        held = held_removals([each.slot.hold for each in candidates if each.slot.hold])
        if held != before:
            roster.hold(name, held)
        if held and not before:
            message = f"{held.count} removals are held; run `federation approve {name}`"
            log.warning("removals held", cluster=name, count=held.count)
            cluster = self._lane.member.cluster.metadata
            self._hub.events.record(CLUSTERS, cluster, "RemovalsHeld", message, warning=True)

    async def _submit(
        self, session: Session, candidates: list[Candidate], fresh: list[Removal]
    ) -> bool:
        """Adds our tally to the round, if one is needed. False if the host did not take it."""
        status = self._status
        if not (fresh or status.tallies):
            self._round = None
            return True
        tally = self._tally(session, candidates, fresh)
        if self._round == status.round and tally in status.tallies and self._tallied == set(fresh):
            return True
        # A write that goes unanswered may still land, so no verdict counts until one is answered.
        self._round = None
        after = submit(status, tally, self._limits, datetime.now(UTC))
        if not await self._hub.roster.store_budget(self._lane.member.cluster, after):
            return False
        self._round, self._tallied = status.round, set(fresh)
        self._due.set()
        return True

    def _tally(self, session: Session, candidates: list[Candidate], fresh: list[Removal]) -> Tally:
        hub, annotations = self._hub, self._lane.member.cluster.metadata.annotations
        switches = [annotations.get(name) for name in (markers.DRAIN, markers.PAUSED)]
        seen = digest(msgspec.json.encode([self._lane.labels, switches], order="sorted"))
        copies = count_copies(session, hub.federation, candidates)
        return tally_of(fresh, _held(candidates), copies, hub.settings.shards, seen)


def _is_fresh(each: Candidate) -> bool:
    return each.wanted and not each.slot.hold and each.slot.may_remove != each.removal.uid


def _held(candidates: list[Candidate]) -> list[Removal]:
    """Under the cause that each was held for, which a restart would otherwise blur."""
    return [
        held_as(hold, each.removal.uid, each.removal.namespace)
        for each in candidates
        if (hold := each.slot.hold)
    ]
