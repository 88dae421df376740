"""Carries out the assignments for one member, from a queue of its own."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

import structlog

from federation.api.federated import State
from federation.clusters.connection import ClusterConnection
from federation.clusters.discovery import LOADING
from federation.kube.errors import ApiError
from federation.member.apply import write
from federation.member.budget import BudgetGate
from federation.member.cache import MemberCache
from federation.member.context import CopyContext
from federation.member.delete import remove
from federation.member.failures import RequestFailed, failing_as
from federation.member.host import Assignment, WorkerOptions
from federation.member.limiter import ConcurrencyLimiter
from federation.member.release import release_stray
from federation.member.state import CopyState
from federation.member.store import CopyStore, namespace_id
from federation.objects import ResourceType
from federation.plan.copy.observed import Copy
from federation.plan.intents import Hold, Remove, Write
from federation.plan.names import CopyId
from federation.plan.outcome import Outcome
from federation.plan.render.merge import Schema
from federation.plan.reports import UNRECORDED, CopyRecord, Report

log = structlog.get_logger()

_BURST = 3
_STARTING_SECONDS = 2


class MemberWorker:
    def __init__(self, connection: ClusterConnection, options: WorkerOptions) -> None:
        self.name = connection.name
        self.store = CopyStore(connection, options)
        self.queue = self.store.queue
        self.budget = BudgetGate(self.store)
        self._options = options
        self._limiter: ConcurrencyLimiter | None = None
        self._starting_until = options.clock.monotonic() + _STARTING_SECONDS
        self._retries: dict[CopyId, set[CopyId]] = {}
        """The copies in backoff, under the copy whose success may unblock them."""
        self._blockers: dict[CopyId, CopyId] = {}

    def start(self, connection: ClusterConnection) -> Callable[[], Coroutine[Any, Any, None]]:
        """Begins with empty caches, and returns the task to run until the member is not ready."""
        assert connection.client, "only a ready member is started"
        namespace = self._options.settings.only_namespace or connection.namespace
        cache = MemberCache(connection.client, namespace, self._options, self)
        self.store.connect(connection, cache)
        self._starting_until = cache.opened_at + _STARTING_SECONDS
        self._recheck(self.store)
        return lambda: self._run(connection, cache)

    def stop(self, connection: ClusterConnection) -> None:
        self.store.connect(connection, None)
        self._options.listener.discovery_changed()
        for state in self.store:
            state.forget_written()
            self._options.listener.report_changed(state.assignment.id, backlog=True)

    def assign(self, assignment: Assignment, record: CopyRecord | None, edited: bool) -> None:
        """`record` counts only for a copy that is new to us. `edited` work goes before backlog."""
        state = self.store.get(assignment.id)
        if is_new := state is None or state.assignment.owner is not assignment.owner:
            state = self.store.add(CopyState(assignment, record or UNRECORDED))
        assert state
        # The owner may have gained an approval, or caught up with the generation of its copy.
        may_go = state.removal.hold is not None or (edited and isinstance(state.intent, Remove))
        if state.assign(assignment, self.store.labels) or is_new or may_go:
            self._enqueue(assignment.id, backlog=state.outcome is not None or not edited)

    def unassign(self, id_: CopyId) -> None:
        """The owner is gone. A copy that it has left behind is released."""
        if self.store.remove(id_) or self.store.cached(id_):
            self._enqueue(id_)

    def take_over(self, other: "MemberWorker") -> None:
        """Inherits the copies of a worker that served the same cluster under another name."""
        for state in other.store:
            state.recheck()
            if not self.store.get(state.assignment.id):
                self.store.add(state)
            self._enqueue(state.assignment.id, backlog=True)

    def rewatch(self, type_name: str) -> None:
        if self.store.cache:
            self.store.cache.rewatch(type_name)

    def report(self, id_: CopyId) -> Report | None:
        state = self.store.get(id_)
        return self.store.report(state) if state else None

    def is_relabelled(self, id_: CopyId) -> bool:
        """Whether the member's labels may have changed since the copy was last right."""
        state = self.store.get(id_)
        return state is None or state.labels != self.store.labels

    def will_report_soon(self, id_: CopyId) -> bool:
        state = self.store.get(id_)
        return bool(state and state.pending and not isinstance(state.intent, Hold) and self.is_fast)

    @property
    def is_fast(self) -> bool:
        """Whether the member answers promptly, or has only just been started."""
        cache, now = self.store.cache, self._options.clock.monotonic
        if self._limiter and cache and cache.discovery.current:
            return not self._limiter.slow
        return self.store.connection.health.ready is not False and now() < self._starting_until

    def schema(self, type_: ResourceType) -> Schema | Hold:
        if self.store.cache:
            return self.store.cache.discovery.schema(type_)
        health = self.store.connection.health
        return Hold(State.CLUSTER_NOT_READY, health.message) if health.ready is False else LOADING

    def copy_changed(self, type_name: str, old: Copy | None, new: Copy | None) -> None:
        copy = new or old
        assert copy
        id_, synced = CopyId(type_name, copy.key), self.store.is_synced(type_name)
        if not (old and new and old.sync_fields == new.sync_fields):
            self.queue.add(id_, backlog=not synced)
        if not (state := self.store.get(id_)):
            return
        if new:
            state.observe(new)
        elif synced:
            state.observe_deletion(copy)
        if old and new and (old.status, old.health) != (new.status, new.health):
            self._options.listener.status_changed(id_, old.health != new.health)

    def watch_changed(self, type_name: str) -> None:
        informer = self.store.cache.informers.get(type_name) if self.store.cache else None
        error = informer.error if informer else None
        if error:
            log.warning("cannot watch", cluster=self.name, type=type_name, error=str(error))
        # A dropped connection is no reason to look again at copies that were right just now.
        transient = error is not None and not (isinstance(error, ApiError) and error.code < 429)
        self._recheck(s for s in self.store.of_type(type_name) if s.pending or not transient)
        self.budget.reconsider()

    def discovery_changed(self) -> None:
        for id_ in self._blockers:
            self.queue.add(id_, backlog=True)
        self._options.listener.discovery_changed()
        if cache := self.store.cache:
            self._recheck(state for state in self.store if not cache.served(state.assignment.type))

    def _enqueue(self, id_: CopyId, backlog: bool = False) -> None:
        self.budget.note(id_)
        if self.store.cache:
            self.queue.add(id_, backlog)

    def _recheck(self, states: Iterable[CopyState]) -> None:
        for state in states:
            state.recheck()
            self.queue.add(state.assignment.id, backlog=state.outcome is not None)

    async def _run(self, connection: ClusterConnection, cache: MemberCache) -> None:
        options = self._options
        limiter = ConcurrencyLimiter(self.queue, connection, options.load, options.clock)
        self._limiter = limiter
        cache.client.observers.append(limiter)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(cache.run())
                tasks.create_task(self.budget.run(cache))
                await self.queue.run(lambda id_: self._reconcile(cache, id_))
        finally:
            cache.client.observers.remove(limiter)

    async def _reconcile(self, cache: MemberCache, id_: CopyId) -> None:
        options, store = self._options, self.store
        self._end_retry(id_)
        if cache is not store.cache:
            return
        if not (state := store.find(id_)):
            return await self._release_if_stray(cache, id_)
        assignment, intent, fingerprint = state.assignment, state.intent, state.fingerprint
        if isinstance(intent, Hold):
            return
        if assignment.owner.stale and options.owners.is_paused(self.name, id_):
            return self.queue.retry(id_)
        if len(self.queue) + len(self.queue.active) >= _BURST and self.is_fast:
            options.load.note_burst(options.clock.monotonic())
        state.observe_identity(store.connection.identity)
        fixed = cache, cache.synced(id_.type), id_, assignment.type, assignment.owner, intent
        ctx = CopyContext(options, store, self.budget, state, *fixed, store.labels)
        options.load.add(1)
        try:
            with failing_as(State.RETRIEVAL_FAILED):
                attempt = write(ctx, intent) if isinstance(intent, Write) else remove(ctx, intent)
                outcome = await attempt
        except RequestFailed as failure:
            outcome = failure.outcome(assignment.type)
        finally:
            options.load.add(-1)
        if store.get(id_) is state and state.intent is intent:
            self._settle(id_, state, outcome)
        if state.fingerprint != fingerprint or (fingerprint and outcome.gone):
            options.listener.version_changed(id_)

    def _settle(self, id_: CopyId, state: CopyState, outcome: Outcome) -> None:
        if outcome.retry:
            self.queue.retry(id_)
            blocker = self._blockers[id_] = self.store.blocker(state) or namespace_id(id_)
            self._retries.setdefault(blocker, set()).add(id_)
        elif outcome.recheck_in:
            self.queue.add_after(id_, outcome.recheck_in)
        if outcome.state is State.PROPAGATING:
            return
        if outcome.retry and outcome != state.outcome:
            fields = {"cluster": self.name, "type": id_.type, "key": id_.resource_key}
            log.warning("copy not in step", **fields, state=outcome.state, cause=outcome.message)
        changed = state.settle(outcome)
        if outcome.state is State.OK:
            self.budget.reconsider()
        # A deleted owner needs this report to know that its finalizer may go.
        if outcome.gone and not state.assignment.owner.metadata.deletion_timestamp:
            self.store.remove(id_)
        if changed:
            self._options.listener.report_changed(id_)
        for blocked in self._retries.get(id_, ()):
            if blocked != id_:
                self.queue.add(blocked)

    def _end_retry(self, id_: CopyId) -> None:
        if blocker := self._blockers.pop(id_, None):
            self._retries[blocker].remove(id_)
            if not self._retries[blocker]:
                del self._retries[blocker]

    async def _release_if_stray(self, cache: MemberCache, id_: CopyId) -> None:
        owners, copy = self._options.owners, cache.get(id_)
        if copy is None or owners.owner_of(id_):
            return
        type_ = self._options.watches[id_.type].type
        try:
            paused = owners.is_paused(self.name, id_)
            if paused or not await release_stray(self.store, cache, type_, copy):
                self.queue.retry(id_)
        except RequestFailed as failure:
            cause = failure.outcome(type_).message
            log.warning("stray not released", cluster=self.name, key=id_.key, cause=cause)
            self.queue.retry(id_)
