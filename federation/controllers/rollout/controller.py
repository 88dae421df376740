"""Prepares the next step of each staged rollout. Members act on a step once it is in status."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import structlog

from federation.api.federated import Health
from federation.api.rollout import Phase, RolloutStatus
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState, ResourceStore, namespace_of
from federation.controllers.rollout.revisions import RevisionStore
from federation.kube.errors import KubeError
from federation.kube.queue import WorkQueue
from federation.member.failures import describe
from federation.objects import SECRETS
from federation.plan.decision import Decision
from federation.plan.intents import Write
from federation.plan.placement.schedule import runs_anywhere
from federation.plan.reports import Report, evidence_of
from federation.plan.rollout import RolloutInput, advance, content_of
from federation.plan.truncate import short_list
from federation.plan.waves import skip_messages

log = structlog.get_logger()
_RECHECK_SECONDS = 5


@dataclass(frozen=True)
class Step:
    status: RolloutStatus | None
    # The step is valid only while these three are current.
    decision: Decision | None = None
    follows: RolloutStatus | None = None
    evidence: Mapping[str, Health | None] = field(default_factory=dict)


@dataclass(eq=False)
class RolloutController:
    _resources: ResourceStore
    _members: MemberController
    _revisions: RevisionStore

    def __post_init__(self) -> None:
        self.queue = WorkQueue[ResourceState]("rollouts", 6, namespace_of)
        self._steps = WeakKeyDictionary[ResourceState, Step]()

    async def run(self) -> None:
        await self.queue.run(self._reconcile)

    def next_step(
        self, state: ResourceState, stored: RolloutStatus | None, reports: Mapping[str, Report]
    ) -> Step | None:
        """What status should say. If None, status is asked for again when the step is ready."""
        decision = state.decision
        assert decision
        if decision.problem or state.resource.deleting:
            return Step(stored)
        if not decision.staged:
            return Step(None)
        step, evidence = self._steps.get(state), self._evidence(decision, reports)
        if (
            step
            and step.decision is decision
            and (step.follows, step.evidence) == (stored, evidence)
        ):
            return step
        self.queue.add(state)
        return None

    def status_written(
        self, state: ResourceState, old: RolloutStatus | None, new: RolloutStatus | None
    ) -> None:
        if (old and old.history) != (new and new.history):
            self._revisions.prune(state.metadata.uid)
        if new and (new.phase, new.target) != ((old.phase, old.target) if old else None):
            message = new.message if new.failed else f"revision {new.target} is {new.phase.lower()}"
            self._resources.record_event(state, f"Rollout{new.phase}", message, warning=new.failed)
        known = skip_messages(old) if old and new and old.target == new.target else []
        if new and (skipped := [skip for skip in skip_messages(new) if skip not in known]):
            message = f"revision {new.target} {short_list(skipped)}"
            self._resources.record_event(state, "WaveSkipped", message, warning=True)

    async def _reconcile(self, state: ResourceState) -> None:
        decision, resource = state.decision, state.resource
        self._steps.pop(state, None)
        if state.stale or not decision or not decision.staged:
            return
        if decision.problem or resource.deleting:
            return
        spec, stored = resource.read_spec(), resource.read_status().rollout
        assert spec.rollout
        revisions, content = self._revisions.of(state.metadata.uid), content_of(spec)
        writes = decision.intents.items() if runs_anywhere(spec, decision.schedule) else ()
        inputs = RolloutInput(
            state.metadata.generation,
            state.metadata.annotations,
            is_new=stored is None or revisions.get(stored.revision) != content,
            clusters=self._members.clusters,
            health=self._evidence(decision, self._members.reports(state)),
            paused=decision.paused,
            paused_members=decision.paused_members,
            scaled_to_zero={n for n, w in writes if isinstance(w, Write) and w.body.scaled_to_zero},
            is_stable=stored is not None and revisions.get(stored.stable) == content,
        )
        now = self._resources.clock.now()
        status, due = advance(stored, spec.rollout, inputs, now)
        if status.phase == Phase.PROGRESSING and not status.paused:
            self.queue.add_after(state, (due - now).total_seconds() if due else _RECHECK_SECONDS)
        # A revision is stored before the status that names it.
        if revisions.get(status.revision) != content:
            try:
                await self._revisions.store(state, resource, status.revision, content)
            except KubeError as error:
                log.warning(
                    "revision not stored", resource=repr(state), error=describe(error, SECRETS)
                )
                return self.queue.retry(state)
        self._steps[state] = Step(status, decision, stored, inputs.health)
        self._resources.on_status_outdated(state)

    def _evidence(
        self, decision: Decision, reports: Mapping[str, Report]
    ) -> dict[str, Health | None]:
        now = self._resources.clock.now().timestamp()
        return {n: evidence_of(each, now) for n, each in reports.items() if n in decision.selected}
