"""Decides each resource that has changed, and gives every member its assignment."""

from dataclasses import dataclass

from federation.controllers.inputs import PlanInputs
from federation.controllers.members import MemberController
from federation.controllers.propagation.finalizer import FinalizerController
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.scheduling import Scheduler
from federation.controllers.versions import VersionRecorder
from federation.kube.metrics import Durations
from federation.kube.queue import WorkQueue
from federation.plan.decide import decide
from federation.plan.decision import UNTOUCHED, Decision, Problem
from federation.plan.intents import Hold
from federation.plan.recovery import recover
from federation.plan.reports import UNEXPECTED, CopyRecord

plan_seconds = Durations()


@dataclass(eq=False)
class Planner:
    _resources: ResourceStore
    _members: MemberController
    _inputs: PlanInputs
    _finalizers: FinalizerController
    _scheduler: Scheduler
    _versions: VersionRecorder

    def __post_init__(self) -> None:
        self.queue = WorkQueue[ResourceState]("plans", 1, namespace_of)
        self._now = self._resources.clock.monotonic
        self._waiting_since: dict[ResourceState, float] = {}
        """Oldest first."""
        self._resources.on_stale.add(self._enqueue)
        self._finalizers.on_problem.add(self._hold_everywhere)

    async def run(self) -> None:
        await self.queue.run(self._reconcile)

    def is_planned(self, since: float) -> bool:
        """Whether all types are listed, and every resource that had changed by then is decided."""
        types = self._resources.types.values()
        return (
            next(iter(self._waiting_since.values()), float("inf")) > since
            and self._finalizers.queue.idle
            and bool(types)
            and all(type_.is_known for type_ in types)
        )

    def _enqueue(self, state: ResourceState, backlog: bool) -> None:
        self._waiting_since.setdefault(state, self._now())
        self.queue.add(state, backlog)

    async def _reconcile(self, state: ResourceState) -> None:
        self._waiting_since.pop(state, None)
        if state.removed or self._awaits_namespaces(state):
            return
        if self._finalizers.must_go_first(state):
            return self._finalizers.queue.add(state)
        started = self._now()
        inputs = self._inputs.input_for(state, self._finalizers.deleted_with(state))
        decision = decide(state.resource, inputs)
        self._members.set_needs_status(state, decision.reports_health or inputs.has_preference)
        self._dispatch(state, decision)
        if inputs.has_preference:
            self._scheduler.queue.add(state)
        plan_seconds(self._now() - started)

    def _awaits_namespaces(self, state: ResourceState) -> bool:
        """If so, everything is planned again once the FederatedNamespaces' list is answered."""
        namespaces = self._resources.namespace_type
        if not (state.type.target.namespaced and namespaces):
            return False
        return not namespaces.informer.listed.is_set() and namespaces.informer.error is None

    def _hold_everywhere(self, state: ResourceState, problem: Problem) -> None:
        self._dispatch(state, Decision(UNTOUCHED, problem=problem))

    def _dispatch(self, state: ResourceState, decision: Decision) -> None:
        resource, id_ = state.resource, state.copy_id
        records: dict[str, CopyRecord] = {}
        if state.decision is None:
            clusters, versions = self._members.clusters, self._versions.take_record(state)
            records = recover(resource, decision, clusters, state.had_finalizer, versions)
        edited = state.decided_generation != resource.metadata.generation
        state.set_decision(decision, self._now())
        removing = resource.deleting and not isinstance(decision.otherwise, Hold)
        for name, worker in self._members.workers.items():
            record = records.get(name)
            wanted = name in decision.intents or (resource.deleting and name in decision.selected)
            if not (record or wanted or worker.store.get(id_) or worker.store.has_copy(id_)):
                # Without a complete cache, only a read can show that the member has no copy.
                if not removing or worker.store.is_synced(id_.type):
                    continue
                record = UNEXPECTED
            worker.assign(state.assignment_for(name, worker.is_relabelled(id_)), record, edited)
        if decision.ignored_finalizers and resource.read_status().observed_generation == 0:
            message = "the template's finalizers are not sent to members"
            self._resources.record_event(state, "FinalizersNotSupported", message, warning=True)
        self._resources.on_status_outdated(state)
