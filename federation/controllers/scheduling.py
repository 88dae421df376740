"""Carries out ReplicaSchedulingPreferences, without ever editing the resource that they name."""

import asyncio
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from federation.api.durations import seconds
from federation.api.federated import Schedule, State
from federation.api.scheduling import PREFERENCES
from federation.controllers.inputs import PlanInputs
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.workloads import Workload, count_pods
from federation.kube.client import Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.queue import WorkQueue
from federation.kube.watch import Query
from federation.plan.decide import schedulable_members
from federation.plan.decision import Decision
from federation.plan.intents import Hold, Write
from federation.plan.placement.replicas import MemberReplicas, can_distribute, distribute
from federation.plan.reports import Report

_READ_SECONDS = 3
_WRITE_SECONDS = 1
_RECHECK_SECONDS = 10
_HEALTHY_STATES = State.OK, State.PROPAGATING, State.PAUSED, State.WAITING_FOR_ROLLOUT


@dataclass(eq=False)
class Scheduler:
    _host: Client
    _resources: ResourceStore
    _members: MemberController
    _inputs: PlanInputs

    def __post_init__(self) -> None:
        config = self._resources.settings.config
        self.queue = WorkQueue[ResourceState]("schedules", 8, namespace_of)
        self._clock = self._resources.clock
        self._enabled = config.enabled("SchedulerPreferences")
        self._grace = seconds(config.controller_duration.unavailable_delay)
        self._ready: dict[str, bool | None] = {}
        self._grace_ends: dict[str, float] = {}
        self._schedules = WeakKeyDictionary[ResourceState, Schedule]()
        self._members.on_change.add(self._members_changed)

    async def run(self) -> None:
        if self._enabled:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.queue.run(self._reconcile))
                query = Query(PREFERENCES, self._resources.settings.only_namespace)
                await self._inputs.preferences.run(self._host, query)

    async def synced(self) -> None:
        """A host without the CRD, or an account without the right, has no preferences."""
        preferences = self._inputs.preferences
        while self._enabled and not preferences.listed.is_set():
            if isinstance(preferences.error, ApiError) and preferences.error.code in (403, 404):
                return
            await asyncio.sleep(0.01)

    def schedule_for(self, state: ResourceState) -> Schedule | None:
        """The latest schedule. It takes effect once it is in the resource's status."""
        return self._schedules.get(state) if self._inputs.preference(state) else None

    def _members_changed(self) -> None:
        workers = self._members.workers.items()
        ready = {name: worker.store.connection.health.ready for name, worker in workers}
        if ready == self._ready:
            return
        # If no member answers, the fault is likely ours; each gets its full grace once one does.
        running = self._grace_ends if any(self._ready.values()) else {}
        ends = self._clock.monotonic() + self._grace
        self._grace_ends = {name: running.get(name, ends) for name in ready if not ready[name]}
        self._ready = ready
        for preference in self._inputs.preferences:
            for state in self._resources.named(preference.key):
                self.queue.add(state, backlog=True)

    async def _reconcile(self, state: ResourceState) -> None:
        decision, preference = state.decision, self._inputs.preference(state)
        if not (preference and decision and state.type.enabled) or state.stale:
            return
        inputs = self._inputs.input_for(state)
        names = schedulable_members(
            state.resource, inputs, preference.intersect_with_cluster_selector
        )
        if decision.paused or any(self._ready[name] is None for name in names):
            return
        if not can_distribute(preference, names):
            return
        before = decision.schedule.replicas if decision.schedule else {}
        # A paused member keeps its copy even when it is drained or deselected.
        leaving = (decision.paused_members & self._members.reports(state).keys()) - names
        ready = sorted(name for name in names | leaving if self._ready[name])
        found = await asyncio.gather(*(self._running(state, name) for name in ready))
        answers = {name: running for name, running in zip(ready, found, strict=True) if running}
        if not answers.keys() & names or state.decision is not decision:
            return
        reports = self._members.reports(state)
        members = {n: _with_obstacles(decision, n, reports.get(n), answers[n]) for n in answers}
        elsewhere = sum(members.pop(name).effective for name in leaving & answers.keys())
        absent = {}
        for name in (names & before.keys()) - members.keys():
            grace = self._grace_ends.get(name, float("inf")) - self._clock.monotonic()
            if grace > 0:
                members[name] = MemberReplicas(before[name], replicas=before[name], frozen=True)
                self.queue.add_after(state, min(grace, _RECHECK_SECONDS))
            else:
                # It stays selected, so that on its return the copy is scaled down, not deleted.
                absent[name] = 0
        replicas = distribute(preference, state.resource.key, members, elsewhere) | absent
        # Nothing tells the scheduler how a write went.
        for name, each in members.items():
            if each.refusing:
                self.queue.add_after(state, _RECHECK_SECONDS)
            elif _is_scaled(decision, name) and each.replicas != replicas[name]:
                self.queue.add_after(state, _WRITE_SECONDS)
        self._schedules[state] = Schedule(dict(sorted(replicas.items())), decision.placement_digest)
        self._resources.on_status_outdated(state)

    async def _running(self, state: ResourceState, member: str) -> MemberReplicas | None:
        """None if the member does not answer."""
        worker, key = self._members.workers.get(member), state.resource.key
        try:
            async with asyncio.timeout(_READ_SECONDS):
                if worker is None or worker.store.cache is None:
                    return None
                client = worker.store.cache.client
                workload = await client.read(state.type.target, key, Workload)
                if workload is None:
                    return MemberReplicas()
                if workload.status.ready_replicas == workload.spec.replicas:
                    return MemberReplicas(workload.spec.replicas, replicas=workload.spec.replicas)
                # A pod that cannot be placed changes nothing that we watch as its time runs out.
                self.queue.add_after(state, _RECHECK_SECONDS)
                return await count_pods(client, key[0], workload, self._clock.now())
        except (KubeError, TimeoutError):
            self.queue.add_after(state, _RECHECK_SECONDS)
            return None


def _with_obstacles(
    decision: Decision, member: str, report: Report | None, running: MemberReplicas
) -> MemberReplicas:
    """Adds what keeps a new count from being written to the member."""
    intent = decision.intents.get(member)
    if isinstance(intent, Write) and not _is_scaled(decision, member):
        # With retainReplicas there is no write to wait for, or to make up for.
        return MemberReplicas(running.current, running.capacity)
    if isinstance(intent, Hold):
        # A copy that is yet to come, as in a first rollout, keeps its share.
        refusing = running.replicas > 0 or intent.state not in _HEALTHY_STATES
    else:
        outcome = report.outcome if report and intent else None
        refusing = outcome is not None and outcome.state not in _HEALTHY_STATES
    return replace(running, frozen=member in decision.paused_members, refusing=refusing)


def _is_scaled(decision: Decision, member: str) -> bool:
    intent = decision.intents.get(member)
    return isinstance(intent, Write) and intent.body.sets_replicas
