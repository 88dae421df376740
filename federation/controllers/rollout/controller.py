"""Feeds a staged rollout with the members' health, and keeps its revisions."""

import time
from datetime import UTC, datetime

from federation.api.federated import Federated, Health, State
from federation.api.rollout import Phase, RolloutStatus
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.lane import Lane
from federation.controllers.sync.state import Entry, Ref, Slot
from federation.plan.intents import Hold, Write
from federation.plan.placement.schedule import runs_anywhere
from federation.plan.rollout import RolloutInput, advance, content_of
from federation.plan.truncate import some_of
from federation.plan.waves import skips

_LOOK_AGAIN_SECONDS = 5


def health_in(ref: Ref, slot: Slot, lane: Lane) -> Health | None:
    """Of what the member has been told to run. None while we cannot tell."""
    if isinstance(slot.intent, Hold):
        unrenderable = slot.intent.state in (
            State.APPLY_OVERRIDES_FAILED,
            State.COMPUTE_RESOURCE_FAILED,
        )
        return Health.FAILED if unrenderable else Health.PROGRESSING
    if lane.member.health.ready is False:
        return Health.PROGRESSING
    if slot.pending or slot.outcome is None:
        return None
    if slot.outcome.state is not State.OK:
        return Health.PROGRESSING
    if lane.session is None or not lane.knows(ref[0]):
        return None
    copy = lane.copy_of(ref)
    if copy is None:
        return _health_of_finished_job(ref, slot, lane.name) if slot.ran else Health.PROGRESSING
    # The cache may still show the healthy copy from before our write.
    if copy.fingerprint != slot.fingerprint or time.time() < copy.failed_from:
        return Health.PROGRESSING
    target = ref[0].target
    awaits_operator = target.custom and lane.session.catalog.has_status(target)
    return copy.health or (Health.PROGRESSING if awaits_operator else Health.READY)


def _health_of_finished_job(ref: Ref, slot: Slot, member: str) -> Health:
    """It has deleted itself, so after a restart only our status says how it ended."""
    kind, key = ref
    reported = kind.entries[key].resource.read_status().clusters
    failed = any((c.name, c.ran, c.health) == (member, slot.ran, Health.FAILED) for c in reported)
    return Health.FAILED if failed or slot.ran_and_failed == slot.ran else Health.READY


def _evidence_in(ref: Ref, slot: Slot, lane: Lane) -> Health | None:
    """A member that hangs leaves its cache as it was, and counts as ready for several probes."""
    health = health_in(ref, slot, lane)
    return None if health is Health.READY and lane.member.health.failures else health


class Rollouts:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def next_state(
        self, ref: Ref, entry: Entry, state: RolloutStatus | None
    ) -> RolloutStatus | None:
        hub, decision, resource = self._hub, entry.decision, entry.resource
        assert decision
        if decision.problem or resource.deleting:
            return state
        if decision.reports_health:
            self._await_failures(ref, entry)
        if not decision.staged:
            return None
        spec, metadata = resource.read_spec(), resource.metadata
        assert spec.rollout
        members = decision.selected & entry.slots.keys()
        stored, content = hub.revisions.of(metadata.uid), content_of(spec)
        writes = decision.intents.items() if runs_anywhere(spec, decision.schedule) else ()
        facts = RolloutInput(
            metadata.generation,
            metadata.annotations,
            is_new=state is None or stored.get(state.revision) != content,
            clusters=hub.sites,
            health={n: _evidence_in(ref, entry.slots[n], hub.lanes[n]) for n in members},
            paused=decision.paused,
            paused_members=decision.paused_members,
            scaled_to_zero={n for n, w in writes if isinstance(w, Write) and w.body.scaled_to_zero},
            is_stable=state is not None and stored.get(state.stable) == content,
        )
        now = datetime.now(UTC)
        state, due = advance(state, spec.rollout, facts, now)
        if state.phase == Phase.PROGRESSING and not state.paused:
            hub.statuses.add_after(ref, (due - now).total_seconds() if due else _LOOK_AGAIN_SECONDS)
        return state

    def _await_failures(self, ref: Ref, entry: Entry) -> None:
        """No event tells us when an old failure comes to count."""
        for name in entry.slots:
            copy = self._hub.lanes[name].copy_of(ref)
            if copy and (wait := copy.failed_from - time.time()) > 0:
                self._hub.statuses.add_after(ref, wait)

    async def store_revision(
        self, ref: Ref, resource: Federated, old: RolloutStatus | None, new: RolloutStatus | None
    ) -> None:
        """Before the status that names it."""
        if new and new.revision != (old.revision if old else 0):
            content = content_of(resource.read_spec())
            await self._hub.revisions.store(ref[0], resource, new.revision, content)

    def tell_news(
        self, ref: Ref, entry: Entry, old: RolloutStatus | None, new: RolloutStatus | None
    ) -> None:
        if (old and old.history) != (new and new.history):
            self._hub.revisions.prune(entry.resource.metadata.uid)
        if new and (new.phase, new.target) != ((old.phase, old.target) if old else None):
            message = new.message if new.failed else f"revision {new.target} is {new.phase.lower()}"
            self._hub.tell(ref[0], entry, f"Rollout{new.phase}", message, warning=new.failed)
        told = skips(old) if old and new and old.target == new.target else []
        if new and (news := [skip for skip in skips(new) if skip not in told]):
            message = f"revision {new.target} {some_of(news)}"
            self._hub.tell(ref[0], entry, "WaveSkipped", message, warning=True)
