"""Answers the workers' questions about federated resources, and passes on their news."""

from dataclasses import dataclass

from federation.controllers.inputs import PlanInputs
from federation.controllers.propagation.planner import Planner
from federation.controllers.propagation.status import StatusController
from federation.controllers.resources import ResourceStore
from federation.controllers.scheduling import Scheduler
from federation.controllers.versions import VersionRecorder
from federation.member.host import Assignment, Owner
from federation.plan.names import CopyId
from federation.plan.status import collects_status

_RESCHEDULE_SECONDS = 1


@dataclass(frozen=True)
class ResourceOwners:
    """Implements `Owners` and `Listener` of member/host.py."""

    resources: ResourceStore
    inputs: PlanInputs
    planner: Planner
    statuses: StatusController
    scheduler: Scheduler
    versions: VersionRecorder

    def owner_of(self, copy: CopyId) -> Owner | None:
        return self.resources.owner_of(copy)

    def assignment_for(self, member: str, copy: CopyId) -> Assignment | None:
        state = self.resources.owner_of(copy)
        return state.assignment_for(member) if state and state.decision else None

    def is_in_shard(self, copy: CopyId) -> bool:
        return self.resources.settings.shards.owns(copy.namespace)

    def is_paused(self, member: str, copy: CopyId) -> bool:
        return self.inputs.snapshot().is_paused(member, copy.namespace)

    def is_planned(self, since: float) -> bool:
        return self.planner.is_planned(since)

    def report_changed(self, copy: CopyId, backlog: bool = False) -> None:
        if (state := self.resources.owner_of(copy)) and backlog:
            self.statuses.queue.add(state, backlog=True)
        elif state:
            self.statuses.enqueue(state)

    def version_changed(self, copy: CopyId) -> None:
        # The record is written after status, so that one write covers all the members.
        if state := self.resources.owner_of(copy):
            self.versions.mark_outdated(state)
            self.statuses.enqueue(state)

    def status_changed(self, copy: CopyId, health_changed: bool) -> None:
        if state := self.resources.owner_of(copy):
            if health_changed or collects_status(self.resources.settings.config, state.type.config):
                self.statuses.enqueue_health_change(state)
            if self.inputs.preference(state):
                self.scheduler.queue.add_after(state, _RESCHEDULE_SECONDS)

    def discovery_changed(self) -> None:
        self.inputs.member_changed()

    def record_event(self, copy: CopyId, reason: str, message: str) -> None:
        if state := self.resources.owner_of(copy):
            self.resources.record_event(state, reason, message)
