"""Carries out ReplicaSchedulingPreferences, without ever editing the resource that they name."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from federation.api.durations import seconds
from federation.api.federated import Schedule, State
from federation.api.scheduling import PREFERENCES
from federation.api.selector import Selector
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.planner import situation_of
from federation.controllers.sync.state import Entry, Ref
from federation.kube.client import Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.watch import Query
from federation.objects import ResourceType, Wire
from federation.plan.decide import candidates
from federation.plan.decision import Decision
from federation.plan.intents import Hold, Write
from federation.plan.placement.replicas import Running, distribute

_PODS = ResourceType("", "v1", "pods", "Pod")
_UNSCHEDULABLE_FOR = timedelta(seconds=60)
_READ_SECONDS = 3
_WRITE_SECONDS = 1
_LOOK_AGAIN_SECONDS = 10
_PASSING = State.OK, State.PROPAGATING, State.PAUSED, State.WAITING_FOR_ROLLOUT


class _WorkloadSpec(Wire):
    selector: Selector
    replicas: int = 1


class _WorkloadStatus(Wire):
    ready_replicas: int = 0


class _Workload(Wire):
    spec: _WorkloadSpec
    status: _WorkloadStatus = msgspec.field(default_factory=_WorkloadStatus)


class _PodCondition(Wire):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None


class _PodStatus(Wire):
    phase: str = ""
    conditions: list[_PodCondition] = []


class _Pod(Wire):
    status: _PodStatus

    @property
    def running(self) -> bool:
        conditions = self.status.conditions
        return self.status.phase == "Running" and any(c.type == "Ready" for c in conditions)

    def stranded(self, now: datetime) -> bool:
        return any(
            (c.type, c.status, c.reason) == ("PodScheduled", "False", "Unschedulable")
            and now - (c.last_transition_time or now) > _UNSCHEDULABLE_FOR
            for c in self.status.conditions
        )


class Scheduler:
    def __init__(self, hub: Hub) -> None:
        config = hub.settings.config
        self._hub = hub
        self._enabled = config.enabled("SchedulerPreferences")
        self._grace = seconds(config.controller_duration.unavailable_delay)
        self._ready: dict[str, bool | None] = {}
        self._grace_ends: dict[str, float] = {}

    async def run(self) -> None:
        hub = self._hub
        if self._enabled:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(hub.schedules.run(self._schedule))
                await hub.preferences.run(hub.host, Query(PREFERENCES, hub.settings.only_namespace))

    async def synced(self) -> None:
        """A host without the CRD, or an account without the right, has no preferences."""
        preferences = self._hub.preferences
        while self._enabled and not preferences.listed.is_set():
            if isinstance(preferences.error, ApiError) and preferences.error.code in (403, 404):
                return
            await asyncio.sleep(0.01)

    def members_changed(self) -> None:
        ready = {name: lane.member.health.ready for name, lane in self._hub.lanes.items()}
        if ready == self._ready:
            return
        # If no member answers, the fault is likely ours; each gets its full grace once one does.
        running = self._grace_ends if any(self._ready.values()) else {}
        ends = time.monotonic() + self._grace
        self._grace_ends = {name: running.get(name, ends) for name in ready if not ready[name]}
        self._ready = ready
        for kind in self._hub.types.values():
            for key in kind.asking_status:
                self._hub.schedules.add((kind, key), backlog=True)

    async def _schedule(self, ref: Ref) -> None:
        hub, (kind, key) = self._hub, ref
        entry, preference = kind.entries.get(key), hub.preference(ref)
        if not (entry and preference and entry.decision and kind.enabled) or entry.stale:
            return
        decision = entry.decision
        situation = situation_of(hub, ref, entry)
        names = candidates(entry.resource, situation, preference.intersect_with_cluster_selector)
        if decision.paused or any(self._ready[name] is None for name in names):
            return
        # Misspelt names must not scale every member to zero.
        if preference.total_replicas and {"*", *names}.isdisjoint(preference.clusters or ["*"]):
            return
        before = decision.schedule.replicas if decision.schedule else {}
        # A paused member keeps its copy even when it is drained or deselected.
        leaving = (decision.paused_members & entry.slots.keys()) - names
        ready = sorted(name for name in names | leaving if self._ready[name])
        found = await asyncio.gather(*(self._running(ref, name) for name in ready))
        answers = {name: running for name, running in zip(ready, found, strict=True) if running}
        if not answers.keys() & names or entry.decision is not decision:
            return
        members = {name: _with_obstacles(entry, name, answers[name]) for name in answers}
        elsewhere = sum(members.pop(name).effective for name in leaving & answers.keys())
        absent = {}
        for name in (names & before.keys()) - members.keys():
            grace = self._grace_ends.get(name, float("inf")) - time.monotonic()
            if grace > 0:
                members[name] = Running(before[name], replicas=before[name], frozen=True)
                hub.schedules.add_after(ref, min(grace, _LOOK_AGAIN_SECONDS))
            else:
                # It stays selected, so that on its return the copy is scaled down, not deleted.
                absent[name] = 0
        replicas = distribute(preference, key, members, elsewhere) | absent
        # Nothing tells the scheduler how a write went.
        for name, each in members.items():
            if each.refusing:
                hub.schedules.add_after(ref, _LOOK_AGAIN_SECONDS)
            elif _is_scaled(decision, name) and each.replicas != replicas[name]:
                hub.schedules.add_after(ref, _WRITE_SECONDS)
        entry.schedule = Schedule(dict(sorted(replicas.items())), decision.placement_digest)
        hub.report(ref, entry)

    async def _running(self, ref: Ref, member: str) -> Running | None:
        """None if the member does not answer."""
        kind, key = ref
        lane = self._hub.lanes.get(member)
        try:
            async with asyncio.timeout(_READ_SECONDS):
                if lane is None or lane.session is None:
                    return None
                client = lane.session.client
                workload = await client.read(kind.target, key, _Workload)
                if workload is None:
                    return Running()
                if workload.status.ready_replicas == workload.spec.replicas:
                    return Running(workload.spec.replicas, replicas=workload.spec.replicas)
                # A pod that cannot be placed changes nothing that we watch as its time runs out.
                self._hub.schedules.add_after(ref, _LOOK_AGAIN_SECONDS)
                return await _count_pods(client, key[0], workload)
        except (KubeError, TimeoutError):
            self._hub.schedules.add_after(ref, _LOOK_AGAIN_SECONDS)
            return None


def _with_obstacles(entry: Entry, member: str, running: Running) -> Running:
    """Adds what keeps a new count from being written to the member."""
    decision, slot = entry.decision, entry.slots.get(member)
    assert decision
    intent = decision.intents.get(member)
    if isinstance(intent, Write) and not _is_scaled(decision, member):
        # With retainReplicas there is no write to wait for, or to make up for.
        return Running(running.current, running.capacity)
    if isinstance(intent, Hold):
        # A copy that is yet to come, as in a first rollout, keeps its share.
        refusing = running.replicas > 0 or intent.state not in _PASSING
    else:
        outcome = slot.outcome if slot and intent else None
        refusing = outcome is not None and outcome.state not in _PASSING
    return replace(running, frozen=member in decision.paused_members, refusing=refusing)


def _is_scaled(decision: Decision, member: str) -> bool:
    intent = decision.intents.get(member)
    return isinstance(intent, Write) and intent.body.sets_replicas


async def _count_pods(client: Client, namespace: str, workload: _Workload) -> Running:
    labels = workload.spec.selector.match_labels or {}
    selector = {"labelSelector": ",".join(f"{name}={value}" for name, value in labels.items())}
    try:
        pods = await client.list_all(_PODS, _Pod, namespace, selector) if labels else None
    except ApiError as error:
        if error.code != 403:
            raise
        pods = None
    if pods is None:
        return Running(workload.status.ready_replicas, replicas=workload.spec.replicas)
    now = datetime.now(UTC)
    stranded = sum(pod.stranded(now) for pod in pods)
    capacity = max(workload.spec.replicas - stranded, 0) if stranded else None
    return Running(sum(pod.running for pod in pods), capacity, workload.spec.replicas)
