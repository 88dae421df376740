"""One member's own queue of copies, so that no member can hold up another."""

import asyncio
import time

import structlog

from federation.api.federated import Health, State
from federation.clusters.connection import ClusterConnection
from federation.clusters.discovery import LOADING
from federation.controllers.sync.compare import compare
from federation.controllers.sync.holds import Holds
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.job import Job
from federation.controllers.sync.pace import NEAR, Pace
from federation.controllers.sync.remove import release_stray, remove
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import (
    DONE,
    Entry,
    FederatedType,
    Labels,
    Outcome,
    Ref,
    Slot,
    namespace_of,
)
from federation.controllers.sync.witness import Witness
from federation.controllers.sync.write import write
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.member.failures import failed
from federation.objects import Key, ResourceType
from federation.plan.copy.observed import Copy, is_ours
from federation.plan.intents import Hold, Write
from federation.plan.names import copy_key, resource_key
from federation.plan.render.merge import Schema

log = structlog.get_logger()

_BURST = 3
_STARTING_SECONDS = 2
_RESCHEDULE_SECONDS = 1


class Lane:
    def __init__(self, hub: Hub, member: ClusterConnection, witness: Witness) -> None:
        self.name = member.name
        self.member = member
        self.labels: Labels = []
        self.session: Session | None = None
        self.queue = WorkQueue[Ref](f"member/{self.name}", NEAR, namespace_of)
        self.holds = Holds(hub, self)
        self._hub = hub
        self._witness = witness
        self._pace: Pace | None = None
        self._starting_until = time.monotonic() + _STARTING_SECONDS
        self._retrying: dict[str, set[Ref]] = {}
        """By namespace."""

    @property
    def brisk(self) -> bool:
        if self._pace and self.session and self.session.catalog.discovery:
            return not self._pace.slow
        return self.member.health.ready is not False and time.monotonic() < self._starting_until

    def open(self) -> Session:
        """Begins a session, for `serve` to run."""
        settings, member = self._hub.settings, self.member
        assert member.client, "only a ready member is served"
        namespace = settings.only_namespace or member.namespace
        self.session = Session(member, member.client, namespace, settings.shards.selector, self)
        self._starting_until = time.monotonic() + _STARTING_SECONDS
        for kind in self._hub.types.values():
            self.session.watch(kind)
            self._recheck(kind)
        return self.session

    def close(self) -> None:
        self.session = None
        for kind in self._hub.types.values():
            self._hub.replan(kind, kind.asking_members, backlog=True)
            for key, entry in kind.entries.items():
                if slot := entry.slots.get(self.name):
                    slot.written = None
                    self._hub.statuses.add((kind, key), backlog=True)

    async def serve(self, session: Session) -> None:
        pace = self._pace = Pace(self.queue, session.member, self._hub)
        session.client.observers.append(pace)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(session.run())
                tasks.create_task(self.holds.run(session))
                await self.queue.run(lambda ref: self._turn(session, ref))
        finally:
            session.client.observers.remove(pace)

    def cache(self, kind: FederatedType) -> Informer[Copy] | None:
        return self.session.caches.get(kind) if self.session else None

    def knows(self, kind: FederatedType) -> bool:
        """Whether a copy that is not in the cache is not in the member either."""
        cache = self.cache(kind)
        return cache is not None and cache.synced

    def copy_of(self, ref: Ref) -> Copy | None:
        kind, key = ref
        cache = self.cache(kind)
        copy = cache.get(copy_key(key, kind.target)) if cache else None
        return copy if copy and resource_key(copy.key, kind.target) == key else None

    def holds_copy(self, ref: Ref) -> bool:
        copy = self.copy_of(ref)
        return copy is not None and is_ours(copy, self._hub.federation)

    def schema(self, type_: ResourceType) -> Schema | Hold:
        if self.session:
            return self.session.catalog.schema(type_)
        health = self.member.health
        return Hold(State.CLUSTER_NOT_READY, health.message) if health.ready is False else LOADING

    def assign(self, ref: Ref, backlog: bool = False) -> None:
        """The resource has a new intent for this member, or is no more."""
        self.holds.note(ref)
        if self.session:
            self.queue.add(ref, backlog)

    def owns(self, kind: FederatedType, key: Key) -> bool:
        return self._hub.owns(resource_key(key, kind.target))

    def copy_changed(self, kind: FederatedType, old: Copy | None, new: Copy | None) -> None:
        copy = new or old
        assert copy
        ref = kind, resource_key(copy.key, kind.target)
        live = self.knows(kind)
        entry = kind.entries.get(ref[1])
        slot = entry.slots.get(self.name) if entry else None
        if slot and not new and live:
            slot.ran = slot.ran if copy.finished else ""
            slot.ran_and_failed = slot.ran if copy.health is Health.FAILED else ""
        if not (old and new and old.essence == new.essence):
            self.queue.add(ref, backlog=not live)
        if entry and slot and old and new and (old.status, old.health) != (new.status, new.health):
            if kind.collects_status or old.health != new.health:
                self._hub.report_churn(ref, entry)
            if self._hub.preference(ref):
                self._hub.schedules.add_after(ref, _RESCHEDULE_SECONDS)

    def view_changed(self, kind: FederatedType) -> None:
        cache = self.cache(kind)
        error = cache.error if cache else None
        if error:
            log.warning("cannot watch", cluster=self.name, type=kind.name, error=str(error))
        # A dropped connection is no news for copies that were right a moment ago.
        passing = error is not None and not (isinstance(error, ApiError) and error.code < 429)
        self._recheck(kind, only_pending=passing)
        self.holds.reconsider()

    def catalog_changed(self) -> None:
        for refs in self._retrying.values():
            for ref in refs:
                self.queue.add(ref, backlog=True)
        for kind in self._hub.types.values():
            self._hub.replan(kind, kind.asking_members, backlog=True)
            if self.session and not self.session.served(kind.target):
                self._recheck(kind)

    def _recheck(self, kind: FederatedType, only_pending: bool = False) -> None:
        for key, entry in kind.entries.items():
            slot = entry.slots.get(self.name)
            if slot and (slot.pending or not only_pending):
                slot.pending = True
                self.queue.add((kind, key), backlog=slot.outcome is not None)

    async def _turn(self, session: Session, ref: Ref) -> None:
        kind, key = ref
        self._set_retrying(ref, False)
        if self._hub.types.get(kind.name) is not kind or session is not self.session:
            return
        entry = kind.entries.get(key)
        if entry is None:
            return await self._tend_stray(session, ref)
        slot = self.slot_for(ref, entry)
        if slot is None or isinstance(slot.intent, Hold):
            return
        if entry.stale and self._hub.is_paused(self.name, key[0]):
            return self.queue.retry(ref)
        if len(self.queue) + len(self.queue.active) >= _BURST and self.brisk:
            self._hub.courtesy.notice_burst()
        slot.meet(session.member.identity)
        cache = self.cache(kind) if self.knows(kind) else None
        intent = slot.intent
        key = copy_key(key, kind.target)
        job = Job(self._hub, session, kind, entry, slot, intent, key, cache, self.labels)
        self._hub.turns_under_way += 1
        try:
            if isinstance(intent, Write):
                writing = compare(job, intent) if intent.paused else write(job, intent, self.holds)
                outcome = await writing
            else:
                outcome = await remove(job, intent, self.holds, self._witness)
        except (KubeError, asyncio.CancelledError) as error:
            refused = isinstance(error, ApiError) and error.code < 500
            slot.lost_create |= job.failure is State.CREATION_FAILED and not refused
            if not isinstance(error, KubeError):
                raise
            outcome = failed(job.failure, error, kind.target)
        finally:
            self._hub.turns_under_way -= 1
        if outcome is DONE:
            slot.lost_create = False
        if slot.intent is intent:
            self._settle(ref, entry, slot, outcome)

    def slot_for(self, ref: Ref, entry: Entry) -> Slot | None:
        """Makes one if a copy of ours has turned up where we have no record of it."""
        if slot := entry.slots.get(self.name):
            return slot
        if entry.decision is None or not self.holds_copy(ref):
            return None
        unrecorded = self.name not in entry.decision.selected
        slot = Slot(entry.decision.intent_for(self.name), unrecorded=unrecorded)
        entry.slots[self.name] = slot
        self._hub.report(ref, entry)
        return slot

    def _settle(self, ref: Ref, entry: Entry, slot: Slot, outcome: Outcome) -> None:
        kind, key = ref
        if outcome.retry:
            self.queue.retry(ref)
            self._set_retrying(ref, True)
        elif outcome.recheck_in:
            self.queue.add_after(ref, outcome.recheck_in)
        if outcome.state is State.PROPAGATING:
            return
        if outcome.state is State.OK:
            slot.hold, slot.recreation, slot.may_remove = None, None, ""
            self.holds.reconsider()
        if outcome.gone and not entry.resource.deleting:
            entry.slots.pop(self.name, None)
            entry.record_outdated |= bool(slot.fingerprint)
        if slot.pending or slot.outcome != outcome or entry.record_outdated:
            if outcome.retry and slot.outcome != outcome:
                fields = {"cluster": self.name, "type": kind.name, "key": key}
                log.warning(
                    "copy not in step", **fields, state=outcome.state, cause=outcome.message
                )
            slot.outcome, slot.pending = outcome, False
            self._hub.report(ref, entry)
        if kind is self._hub.namespaces:
            for waiting in self._retrying.get(key[0], set()) - {ref}:
                self.queue.add(waiting)

    def _set_retrying(self, ref: Ref, retrying: bool) -> None:
        namespace = namespace_of(ref)
        if retrying:
            self._retrying.setdefault(namespace, set()).add(ref)
        elif refs := self._retrying.get(namespace):
            refs.discard(ref)
            if not refs:
                del self._retrying[namespace]

    async def _tend_stray(self, session: Session, ref: Ref) -> None:
        kind, key = ref
        if copy := self.copy_of(ref):
            paused = self._hub.is_paused(self.name, key[0])
            try:
                if paused or not await release_stray(self._hub, session, kind, copy):
                    self.queue.retry(ref)
            except KubeError as error:
                cause = failed(State.LABEL_REMOVAL_FAILED, error, kind.target).message
                log.warning("stray not released", cluster=self.name, key=key, cause=cause)
                self.queue.retry(ref)
