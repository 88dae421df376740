"""Applies the deletion budget to one member's removals. The rules are in plan/budget.py."""

import asyncio
import secrets

import msgspec

from federation.api import markers
from federation.api.cluster import BudgetStatus, Cluster, HeldRemovals, Tally
from federation.api.federated import State
from federation.kube.tasks import wait_for
from federation.member.cache import MemberCache
from federation.member.candidates import Candidate, candidate, count_copies, held_among, needs_read
from federation.member.state import CopyState
from federation.member.store import CopyStore
from federation.plan.budget import Removal, countable, is_free, submit, tally_of
from federation.plan.digest import digest
from federation.plan.holds import UNJUDGED, approves, covers, describe, held_removals, hold_for
from federation.plan.intents import Remove
from federation.plan.names import CopyId
from federation.plan.outcome import Outcome

_POLL_SECONDS = 0.01, 0.25
# Removals this close together, as from one `kubectl apply`, are judged as one change.
_QUIET_SECONDS = 1
_LONGEST_CHANGE_SECONDS = 10
_NOT_JUDGED_YET = Outcome(State.PROPAGATING)
_UNCOUNTABLE = Outcome(
    State.REMOVAL_HELD,
    "the member's copies cannot be watched, so the removals cannot be counted",
    retry=True,
)


class BudgetGate:
    def __init__(self, store: CopyStore) -> None:
        self._store = store
        self._options = store.options
        self._now = store.options.clock.monotonic
        self._limits = store.options.settings.config.deletion_budget
        self._ids: set[CopyId] = set()
        """The copies that may have a removal or a hold, besides those in the cache."""
        self._round: int | None = None
        """The round that has our tally, until we have acted on its verdict."""
        self._tallied: set[Removal] = set()
        self._asked_at = self._changed_at = 0.0
        self._due = asyncio.Event()

    def note(self, id_: CopyId) -> None:
        """The copy has a new assignment, or none."""
        state = self._store.get(id_)
        if state and (state.removal.hold or isinstance(state.intent, Remove)):
            self._ids.add(id_)
            if state.removal.hold:
                self._due.set()
        else:
            self._ids.discard(id_)
        self.reconsider()

    def reconsider(self) -> None:
        """Something has changed that may bear on a hold or on an open round."""
        self._changed_at = self._now()
        if self._published or self._round is not None or self._status.tallies:
            self._due.set()

    def permit(self, cache: MemberCache, state: CopyState, removal: Removal) -> Outcome | None:
        """None if the copy may be deleted. Otherwise it is queued again when that changes."""
        hold, type_name = state.removal.hold, state.assignment.id.type
        if state.removal.allowed == removal.uid or (is_free(removal, self._limits) and not hold):
            return None
        if not cache.synced(type_name):
            informer = cache.informers.get(type_name)
            return _UNCOUNTABLE if informer and informer.answered else _NOT_JUDGED_YET
        # Also for a held copy, whose approval may have come while its removal was not wanted.
        self._due.set()
        if hold and covers(hold, removal):
            return Outcome(State.REMOVAL_HELD, describe(hold, removal.namespace, self._store.name))
        self._asked_at = self._now()
        return _NOT_JUDGED_YET

    async def run(self, cache: MemberCache) -> None:
        self.reconsider()
        while True:
            await wait_for(self._due, None)
            await self._until_settled(cache)
            await asyncio.sleep(await self.reconcile(cache))

    async def reconcile(self, cache: MemberCache) -> float:
        """Judges what waits. Returns how many seconds to rest before doing so again."""
        started = self._now()
        candidates = self._candidates(cache)
        counted = [] if candidates is None else self._judge(candidates)
        # Judging walks every copy, so it gets at most a tenth of our time.
        pause = 10 * (self._now() - started)
        if candidates is not None and await self._submit(cache, candidates, counted):
            return pause
        self._due.set()
        return max(pause, _POLL_SECONDS[1])

    @property
    def _cluster(self) -> Cluster:
        return self._store.connection.cluster

    @property
    def _status(self) -> BudgetStatus:
        return self._cluster.status.deletion_budget or BudgetStatus()

    @property
    def _published(self) -> HeldRemovals | None:
        return self._options.budgets.held(self._store.name)

    async def _until_settled(self, cache: MemberCache) -> None:
        """A change is judged as a whole, so first every copy that it affects must be known.

        Later edits are not waited for, or one busy namespace would hold up every removal.
        """
        (pause, longest), latest = _POLL_SECONDS, self._now() + _LONGEST_CHANGE_SECONDS
        while True:
            quiet = self._now() >= min(self._asked_at + _QUIET_SECONDS, latest)
            since = max(self._asked_at, self._changed_at)
            if quiet and self._options.owners.is_planned(since) and cache.answered:
                return
            await asyncio.sleep(pause)
            pause = min(pause * 2, longest)

    def _candidates(self, cache: MemberCache) -> list[Candidate] | None:
        """All of them, whether or not they have asked. None while some must still be read."""
        store, found = self._store, []
        cached = {CopyId(name, c.key) for name, each in cache.informers.items() for c in each}
        for id_ in self._ids | cached:
            if not (state := store.find(id_)):
                self._ids.discard(id_)
            elif needs_read(store, state):
                return None
            elif (each := candidate(store, state)) and (
                state.removal.hold or not is_free(each.removal, self._limits)
            ):
                found.append(each)
        return found

    def _judge(self, candidates: list[Candidate]) -> list[Removal]:
        """Acts on a verdict and on approvals. Returns the removals that still need a round."""
        self._recover(candidates)
        self._take_verdict(candidates)
        for each in candidates:
            hold = each.state.removal.hold
            if each.wanted and hold and not covers(hold, each.removal):
                self._hold(each)
        self._take_approvals(candidates)
        unjudged = [each for each in candidates if each.unjudged]
        counted = countable((each.removal for each in unjudged), held_among(candidates))
        uids = {removal.uid for removal in counted}
        for each in unjudged:
            if each.removal.uid not in uids:
                self._hold(each)
        if (held := _summarize(candidates)) != self._published:
            self._options.budgets.hold(self._store.name, held)
        return counted

    def _recover(self, candidates: list[Candidate]) -> None:
        """After a restart, the member's status may count more holds than the owners' name.

        Then every removal that waits is held again. The tokens are the copies' uids, so that an
        unchanged set keeps the token that the member's status has.
        """
        if self._published is not UNJUDGED:
            return
        status, shard = self._cluster.status, str(self._options.settings.shards.first)
        stored = status.held_by_shard.get(shard, status.held_removals)
        if stored and len(held_among(candidates)) < stored.count:
            for each in candidates:
                if each.unjudged:
                    self._hold(each, each.removal.uid)

    def _take_verdict(self, candidates: list[Candidate]) -> None:
        status = self._status
        if self._round is None or status.round == self._round:
            return
        # Any other number means that the status was replaced, and then the tally is made again.
        judged = self._tallied if status.round == self._round + 1 else set()
        self._round, self._tallied = None, set()
        for each in candidates:
            if each.unjudged and each.removal in judged:
                (self._allow if each.removal.budget in status.granted else self._hold)(each)

    def _take_approvals(self, candidates: list[Candidate]) -> None:
        held = _summarize(candidates)
        everything = held is not None and approves(self._cluster.metadata, held.token)
        for each in candidates:
            hold, owner = each.state.removal.hold, each.state.assignment.owner.metadata
            if hold and each.wanted and (everything or approves(owner, hold.token)):
                self._allow(each)

    def _hold(self, each: Candidate, token: str = "") -> None:
        """Each hold has a new token, so that no approval can be older than the hold."""
        id_ = each.state.assignment.id
        each.state.removal.set_hold(hold_for(each.removal, token or secrets.token_hex(8)))
        self._ids.add(id_)
        self._store.queue.add(id_, backlog=True)
        self._options.listener.report_changed(id_)

    def _allow(self, each: Candidate) -> None:
        each.state.removal.allow(each.removal.uid)
        self._store.queue.add(each.state.assignment.id, backlog=True)

    async def _submit(
        self, cache: MemberCache, candidates: list[Candidate], counted: list[Removal]
    ) -> bool:
        """Adds our tally to the round, if one is needed. False if the host did not take it."""
        status, removals = self._status, set(counted)
        if not (counted or status.tallies):
            self._round = None
            return True
        tally = self._tally(cache, candidates, counted)
        if self._round == status.round and tally in status.tallies and self._tallied == removals:
            return True
        # A write that goes unanswered may still land, so no verdict counts until one is answered.
        self._round = None
        after = submit(status, tally, self._limits, self._options.clock.now())
        if not await self._options.budgets.store_budget(self._cluster, after):
            return False
        self._round, self._tallied = status.round, removals
        self._due.set()
        return True

    def _tally(
        self, cache: MemberCache, candidates: list[Candidate], counted: list[Removal]
    ) -> Tally:
        options, annotations = self._options, self._cluster.metadata.annotations
        switches = [annotations.get(name) for name in (markers.DRAIN, markers.PAUSED)]
        seen = digest(msgspec.json.encode([self._store.labels, switches], order="sorted"))
        copies = count_copies(cache, options.federation, candidates)
        return tally_of(counted, held_among(candidates), copies, options.settings.shards, seen)


def _summarize(candidates: list[Candidate]) -> HeldRemovals | None:
    return held_removals([hold for each in candidates if (hold := each.state.removal.hold)])
