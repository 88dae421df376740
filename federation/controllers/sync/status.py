"""Gathers the members' outcomes into one status write, and ends a deletion when all are clean."""

import time

import msgspec
import structlog

from federation.api import markers
from federation.api.federated import INHERITED, Health, MemberStatus, Reason, State, Status
from federation.controllers.rollout.controller import Rollouts, health_in
from federation.controllers.sync.collect import Collector
from federation.controllers.sync.finalizer import set_finalizers
from federation.controllers.sync.hub import PATIENCE_SECONDS, Hub
from federation.controllers.sync.lane import Lane
from federation.controllers.sync.state import Entry, Ref, Slot, namespace_of
from federation.controllers.versions import VersionRecorder
from federation.kube.client import METADATA
from federation.kube.errors import ApiError, KubeError
from federation.kube.events import timestamp
from federation.member.failures import describe
from federation.objects import Json, Object
from federation.plan.intents import Hold, Write
from federation.plan.status import PROPAGATION, needs_replanning, summarize

log = structlog.get_logger()

_LONGEST_WAIT_SECONDS = 30

# States that are no news, or that the member's own Events tell once for all its copies.
_QUIET = {
    State.OK,
    State.PROPAGATING,
    State.WAITING_FOR_REMOVAL,
    State.HELD,
    State.PAUSED,
    State.WAITING_FOR_ROLLOUT,
    State.CLUSTER_NOT_READY,
}
_QUIET_REASONS = "", Reason.CHECK_CLUSTERS, Reason.AWAITING_SCHEDULE
_EVENT_REASONS = {
    State.CREATION_FAILED: "CreateInClusterFailed",
    State.UPDATE_FAILED: "UpdateInClusterFailed",
    State.DELETION_FAILED: "DeleteInClusterFailed",
    State.LABEL_REMOVAL_FAILED: "RemoveManagedLabelFromInClusterFailed",
}


def state_of(entry: Entry, slot: Slot, lane: Lane) -> tuple[State, str]:
    health = lane.member.health
    if isinstance(slot.intent, Hold):
        return slot.intent.state, slot.intent.message
    writing = isinstance(slot.intent, Write)
    if health.ready is False:
        advice = "" if writing else "; it may hold a copy, so bring it back or unjoin it"
        return State.CLUSTER_NOT_READY, health.message + advice
    if slot.outcome and slot.outcome.state in (State.OK, State.WAITING_FOR_ROLLOUT):
        behind = entry.decision is not None and lane.name in entry.decision.behind
        return State.WAITING_FOR_ROLLOUT if behind else State.OK, ""
    if slot.outcome:
        return slot.outcome.state, slot.outcome.message
    return State.PROPAGATING if writing else State.WAITING_FOR_REMOVAL, ""


def _is_clean(slot: Slot, lane: Lane) -> bool:
    out_of_reach = lane.member.health.ready is False or isinstance(slot.intent, Hold)
    return slot.gone or (out_of_reach and not slot.on_record)


class Reporter:
    def __init__(self, hub: Hub, versions: VersionRecorder) -> None:
        self._hub = hub
        self._versions = versions
        self._collector = Collector(hub)
        self._rollouts = Rollouts(hub)

    async def report(self, ref: Ref) -> None:
        hub, (kind, key) = self._hub, ref
        entry = kind.entries.get(key)
        if entry is None or not self._is_due(ref, entry):
            return
        try:
            if self._finished(entry) or self._status(ref, entry):
                await hub.courtesy.give_way(hub.statuses.waiting_in(namespace_of(ref)))
                if kind.entries.get(key) is not entry or not self._is_due(ref, entry):
                    return
                if self._finished(entry):
                    return await self._finish(ref, entry)
                await self._write(ref, entry)
            await self._collector.publish(ref, entry)
        except KubeError as error:
            if not (isinstance(error, ApiError) and error.code in (404, 409)):
                cause = describe(error, kind.target)
                log.warning("status not written", type=kind.name, key=key, error=cause)
            hub.statuses.retry(ref)
        if entry.record_outdated:
            self._versions.note(ref)

    def _is_due(self, ref: Ref, entry: Entry) -> bool:
        """If it is not, a new decision or a timer brings the resource back."""
        if entry.stale or (entry.resource.deleting and not entry.resource.has_finalizer):
            return False
        waited = time.monotonic() - entry.planned_at
        if waited < _LONGEST_WAIT_SECONDS and self._hub.worth_waiting(entry):
            # Ever less often, or a long backlog would spend its time on looking.
            self._hub.statuses.add_after(ref, max(PATIENCE_SECONDS, waited / 2))
            return False
        return True

    def _finished(self, entry: Entry) -> bool:
        lanes = self._hub.lanes
        checked = entry.resource.deleting and entry.deleted_with is not None
        return checked and all(_is_clean(slot, lanes[name]) for name, slot in entry.slots.items())

    async def _finish(self, ref: Ref, entry: Entry) -> None:
        others = [name for name in entry.resource.metadata.finalizers if name != markers.FINALIZER]
        await set_finalizers(self._hub, ref[0], entry, others)

    def _status(self, ref: Ref, entry: Entry) -> Status | None:
        """None if the host has it already."""
        decision = entry.decision
        assert decision
        previous = entry.resource.read_status()
        before = {cluster.name: cluster for cluster in previous.clusters}
        current = previous.observed_generation == entry.decided_generation
        clusters = [
            self._cluster(
                ref, entry, self._hub.lanes[name], before.get(name) or MemberStatus(name), current
            )
            for name, slot in entry.slots.items()
            if slot.listed
        ]
        schedule = previous.schedule if decision.problem else decision.schedule
        if self._hub.preference(ref) and entry.schedule:
            counts = decision.replicas_digest
            schedule = msgspec.structs.replace(entry.schedule, replicas_digest=counts)
        rollout = self._rollouts.next_state(ref, entry, previous.rollout)
        status = summarize(
            previous, entry.decided_generation, decision, clusters, timestamp(), rollout, schedule
        )
        return None if status == previous else status

    def _cluster(
        self, ref: Ref, entry: Entry, lane: Lane, before: MemberStatus, current: bool
    ) -> MemberStatus:
        """`before` is the entry on the host, and `current` whether it is of this generation."""
        decision, slot = entry.decision, entry.slots[lane.name]
        assert decision
        state, message = state_of(entry, slot, lane)
        cluster = MemberStatus(
            lane.name,
            state.value,
            message,
            self._collector.remote_status(ref, lane, before),
            slot.ran,
            slot.ran_in if slot.ran else "",
            INHERITED if slot.inherited else "",
            hold=slot.hold,
        )
        if decision.reports_health and lane.name in decision.selected:
            unchanged = slot.outcome is not None and current and before.status == state
            fallback = before.health if unchanged and before.health else Health.PROGRESSING
            cluster.health = str(health_in(ref, slot, lane) or fallback)
        return cluster

    async def _write(self, ref: Ref, entry: Entry) -> None:
        kind, key = ref
        if not (status := self._status(ref, entry)):
            return
        # Sorted as the server sorts it, so that the watch's echo compares equal.
        encoded = msgspec.Raw(msgspec.json.encode(status, order="sorted"))
        resource = entry.resource
        previous = resource.read_status()
        await self._rollouts.store_revision(ref, resource, previous.rollout, status.rollout)
        # Conditional, so that a write which lands late cannot take a rollout or the record back.
        version = resource.metadata.resource_version
        patch: list[Json] = [
            {"op": "add", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": encoded},
        ]
        answer = await self._hub.host.patch(kind.federated, key, patch, "status", accept=METADATA)
        self._tell_news(ref, entry, previous, status)
        self._rollouts.tell_news(ref, entry, previous.rollout, status.rollout)
        if entry.resource is resource:
            version = msgspec.json.decode(answer, type=Object).metadata.resource_version
            metadata = msgspec.structs.replace(resource.metadata, resource_version=version)
            entry.resource = msgspec.structs.replace(resource, metadata=metadata, status=encoded)
            kind.resources.offer(entry.resource)
        if needs_replanning(previous, status):
            self._hub.replan(kind, [key])

    def _tell_news(self, ref: Ref, entry: Entry, previous: Status, status: Status) -> None:
        before = {cluster.name: cluster.status for cluster in previous.clusters}
        for cluster in status.clusters:
            if cluster.status not in _QUIET and cluster.status != before.get(cluster.name):
                reason = _EVENT_REASONS.get(State(cluster.status), cluster.status)
                message = f"in cluster {cluster.name}: {cluster.message}"
                self._hub.tell(ref[0], entry, reason, message, warning=True)
        was, now = previous.condition(PROPAGATION), status.condition(PROPAGATION)
        if now and now.reason not in (*_QUIET_REASONS, was.reason if was else ""):
            self._hub.tell(ref[0], entry, now.reason, now.message, warning=True)
