"""Prepares the next step of each staged rollout. Members act on a step once it is in status."""

from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakSet

import structlog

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


@dataclass(eq=False)
class RolloutController:
    _resources: ResourceStore
    _members: MemberController
    _revisions: RevisionStore

    def __post_init__(self) -> None:
        self.queue = WorkQueue[ResourceState]("rollouts", 6, namespace_of)
        """The resources with a revision to store, or a soak or deadline that may have ended."""
        self._unconfirmed = WeakSet[ResourceState]()
        """A store is under way or has failed, so the host may have other content than the cache."""

    async def run(self) -> None:
        await self.queue.run(self._reconcile)

    def next_step(
        self, state: ResourceState, stored: RolloutStatus | None, reports: Mapping[str, Report]
    ) -> Step | None:
        """What status should say now. If None, status is asked for once the revision is stored.

        A step is never kept for later: its deadline would run before any member had been told.
        """
        decision = state.decision
        assert decision
        if decision.problem or state.resource.deleting:
            return Step(stored)
        if not decision.staged:
            return Step(None)
        status, unstored = self._advance(state, decision, stored, reports)
        if unstored:
            self.queue.add(state)
            return None
        return Step(status)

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
        if state.stale or not decision or not decision.staged:
            return
        if decision.problem or resource.deleting:
            return
        stored, reports = resource.read_status().rollout, self._members.reports(state)
        status, unstored = self._advance(state, decision, stored, reports)
        if unstored:
            self._unconfirmed.add(state)
            try:
                await self._revisions.store(state, resource, status.revision, unstored)
            except KubeError as error:
                log.warning(
                    "revision not stored", resource=repr(state), error=describe(error, SECRETS)
                )
                return self.queue.retry(state)
            self._unconfirmed.discard(state)
        self._resources.on_status_outdated(state)

    def _advance(
        self,
        state: ResourceState,
        decision: Decision,
        stored: RolloutStatus | None,
        reports: Mapping[str, Report],
    ) -> tuple[RolloutStatus, bytes | None]:
        """Also returns the revision's content, if that must be stored before status names it."""
        spec, now = state.resource.read_spec(), self._resources.clock.now()
        assert spec.rollout
        revisions, content = self._revisions.of(state.metadata.uid), content_of(spec)
        writes = decision.intents.items() if runs_anywhere(spec, decision.schedule) else ()
        selected = decision.selected & reports.keys()
        inputs = RolloutInput(
            state.metadata.generation,
            state.metadata.annotations,
            is_new=stored is None or revisions.get(stored.revision) != content,
            clusters=self._members.clusters,
            health={n: evidence_of(reports[n], now.timestamp()) for n in selected},
            paused=decision.paused,
            paused_members=decision.paused_members,
            scaled_to_zero={n for n, w in writes if isinstance(w, Write) and w.body.scaled_to_zero},
            is_stable=stored is not None and revisions.get(stored.stable) == content,
        )
        status, due = advance(stored, spec.rollout, inputs, now)
        if status.phase == Phase.PROGRESSING and not status.paused:
            self.queue.add_after(state, (due - now).total_seconds() if due else _RECHECK_SECONDS)
        is_stored = revisions.get(status.revision) == content and state not in self._unconfirmed
        return status, None if is_stored else content
