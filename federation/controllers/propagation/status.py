"""Gathers the members' reports on a resource into one status write."""

from dataclasses import dataclass

import msgspec
import structlog

from federation.api.federated import Reason, State, Status
from federation.controllers.members import SHORTEST_WAIT_SECONDS, MemberController
from federation.controllers.propagation.finalizer import FinalizerController
from federation.controllers.propagation.service_status import ServiceStatusWriter
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.rollout.controller import RolloutController
from federation.controllers.scheduling import Scheduler
from federation.controllers.throttle import StatusThrottle
from federation.controllers.versions import VersionRecorder
from federation.kube.client import Client
from federation.kube.errors import KubeError, is_gone_or_changed
from federation.kube.queue import WorkQueue
from federation.kube.status import write_status
from federation.member.failures import describe
from federation.plan.status import (
    PROPAGATION,
    collects_raw_status,
    member_statuses,
    needs_replanning,
    summarize,
)

log = structlog.get_logger()

# More would only queue in the host, ahead of the users' own edits.
_WRITERS = 6
# States that are routine, or for which the member gets one Event for all its copies.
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


@dataclass(eq=False)
class StatusController:
    _host: Client
    _resources: ResourceStore
    _members: MemberController
    _throttle: StatusThrottle
    _finalizers: FinalizerController
    _rollouts: RolloutController
    _scheduler: Scheduler
    _versions: VersionRecorder

    def __post_init__(self) -> None:
        self.queue = WorkQueue[ResourceState]("statuses", _WRITERS, namespace_of)
        self._services = ServiceStatusWriter(
            self._host, self._resources.settings.config, self._members
        )
        self._resources.on_status_outdated.add(self.enqueue)

    async def run(self) -> None:
        await self.queue.run(self._reconcile)

    def enqueue(self, state: ResourceState) -> None:
        if self._members.will_report_soon(state):
            self.queue.add_after(state, SHORTEST_WAIT_SECONDS)
        else:
            self.queue.add(state)

    def enqueue_health_change(self, state: ResourceState) -> None:
        self.queue.add_after(state, self._throttle.health_delay(state))

    async def _reconcile(self, state: ResourceState) -> None:
        if not self._is_due(state):
            return
        try:
            if self._new_status(state):
                await self._throttle.wait(self.queue.waiting_in(namespace_of(state)))
                if not self._is_due(state):
                    return
                await self._write(state)
            await self._services.publish(state)
        except KubeError as error:
            if not is_gone_or_changed(error):
                cause, key = describe(error, state.type.target), state.resource.key
                log.warning("status not written", type=state.type.name, key=key, error=cause)
            self.queue.retry(state)
        self._versions.enqueue(state)

    def _is_due(self, state: ResourceState) -> bool:
        """If it is not, a new decision or a timer brings the resource back."""
        if state.stale or (state.resource.deleting and not state.resource.has_finalizer):
            return False
        if seconds := self._members.seconds_to_wait(state):
            self.queue.add_after(state, seconds)
            return False
        if self._finalizers.is_finished(state):
            self._finalizers.deletions.add(state)
            return False
        return True

    def _new_status(self, state: ResourceState) -> Status | None:
        """None if the host has it already, or the rollout's revision has yet to be stored."""
        decision, clock = state.decision, self._resources.clock
        assert decision
        previous, reports = state.resource.read_status(), self._members.reports(state)
        now = clock.now().timestamp()
        for report in reports.values() if decision.reports_health else ():
            # No event tells us when an old failure comes to count.
            if report.copy and report.copy.failed_from > now:
                self.queue.add_after(state, report.copy.failed_from - now)
        if not (step := self._rollouts.next_step(state, previous.rollout, reports)):
            return None
        generation = state.decided_generation
        raw = collects_raw_status(self._resources.settings.config, state.type.config)
        members = member_statuses(previous, generation, decision, reports, raw, now)
        schedule = previous.schedule if decision.problem else decision.schedule
        if proposed := self._scheduler.schedule_for(state):
            schedule = msgspec.structs.replace(proposed, replicas_digest=decision.replicas_digest)
        status = summarize(
            previous, generation, decision, members, clock.timestamp(), step.status, schedule
        )
        return None if status == previous else status

    async def _write(self, state: ResourceState) -> None:
        if not (status := self._new_status(state)):
            return
        # Sorted as the server sorts it, so that it compares equal when the watch brings it back.
        encoded = msgspec.Raw(msgspec.json.encode(status, order="sorted"))
        resource = state.resource
        previous = resource.read_status()
        # The write is conditional, so that one which lands late cannot take a rollout back.
        version = await write_status(self._host, state.type.federated, resource.metadata, encoded)
        self._resources.record_write(state, resource, version, status=encoded)
        self._record_events(state, previous, status)
        if needs_replanning(previous, status):
            self._resources.invalidate([state])
        self._rollouts.status_written(state, previous.rollout, status.rollout)

    def _record_events(self, state: ResourceState, previous: Status, status: Status) -> None:
        before = {member.name: member.status for member in previous.clusters}
        for member in status.clusters:
            if member.status not in _QUIET and member.status != before.get(member.name):
                reason = _EVENT_REASONS.get(State(member.status), member.status)
                message = f"in cluster {member.name}: {member.message}"
                self._resources.record_event(state, reason, message, warning=True)
        was, now = previous.condition(PROPAGATION), status.condition(PROPAGATION)
        if now and now.reason not in (*_QUIET_REASONS, was.reason if was else ""):
            self._resources.record_event(state, now.reason, now.message, warning=True)
