"""The next step of a staged rollout.

A step is acted on only after it has been stored in status, so a restart never reverts one.
"""

import copy
from collections.abc import Mapping, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from federation.api import markers
from federation.api.durations import seconds
from federation.api.federated import Health, Spec
from federation.api.rollout import Phase, Revision, Rollout, RolloutStatus, Skipped
from federation.plan.errors import PlanError
from federation.plan.placement.selection import Clusters
from federation.plan.truncate import short_list
from federation.plan.waves import assign_waves, skip_messages, skippable, wave_to_skip

_MAX_HISTORY = 50
_MAX_SECONDS = 366 * 24 * 3600


@dataclass(frozen=True)
class RolloutInput:
    generation: int
    annotations: Mapping[str, str]
    is_new: bool
    """Whether the spec's content differs from its recorded revision."""
    clusters: Clusters
    health: Mapping[str, Health | None]
    """Each selected member's health on the revision that it has been given. None if unknown."""
    paused: bool = False
    paused_members: Set[str] = frozenset()
    scaled_to_zero: Set[str] = frozenset()
    """The members that are given no replicas, while others may be given some."""
    is_stable: bool = False
    """Whether the spec's content equals the last good revision."""

    @property
    def writable(self) -> set[str]:
        return self.health.keys() - self.paused_members


def content_of(spec: Spec) -> bytes:
    """A revision's content: the fields that shape a copy, without placement or rollout settings."""
    content = Spec(spec.template, None, spec.overrides, spec.retain_replicas, spec.substitute)
    return msgspec.json.encode(content, order="sorted")


def advance(
    previous: RolloutStatus | None, rollout: Rollout, inputs: RolloutInput, now: datetime
) -> tuple[RolloutStatus, datetime | None]:
    """Returns the next state, and the time at which a soak or a deadline ends, if any."""
    state = copy.deepcopy(previous) or RolloutStatus()
    resumed, state.paused = state.paused and not inputs.paused, inputs.paused
    if inputs.is_new:
        state.revision = max((entry.revision for entry in state.history), default=0) + 1
        state.history.append(Revision(state.revision, inputs.generation, _timestamp(now)))
    target = target_of(state, inputs.annotations.get(markers.UNDO, ""))
    retry = inputs.annotations.get(markers.RETRY, "")
    if target != state.target:
        state.target, state.waves = target, []
        _start(state, now)
    elif wave := wave_to_skip(state, inputs.annotations.get(markers.PROMOTE, "")):
        wave.skipped, state.phase = Skipped.PROMOTED, Phase.PROGRESSING
    elif state.failed and retry != state.retried:
        # Keep the waves, or a retry would bypass a canary member that has since left.
        _start(state, now)
    if resumed:
        state.progressed_at = state.soaking_since = ""
    state.retried = retry

    due = None
    if state.phase == Phase.PROGRESSING and _is_rollback(state, inputs):
        _end(state, Phase.COMPLETE, "")
    elif state.phase == Phase.PROGRESSING:
        _set_waves(state, rollout, inputs, now)
        due = None if inputs.paused else _step(state, rollout, inputs, now)
    _trim_history(state, rollout.history_limit)
    return state, due


def target_of(state: RolloutStatus, undo: str) -> int:
    """The revision to roll out. An undo names the revision it undoes, so the next edit ends it."""
    for entry in state.history:
        if undo == f"{state.revision}:{entry.revision}":
            return entry.revision
    return state.revision


def undo_target(state: RolloutStatus, wanted: int) -> int:
    """`wanted`, or else the last good revision, or the good one before it if that is the target."""
    if wanted:
        if all(entry.revision != wanted for entry in state.history):
            raise PlanError(f"there is no revision {wanted}; see `federation rollout history`")
        return wanted
    if state.stable and state.target != state.stable:
        return state.stable
    good = [e.revision for e in state.history if e.result == Phase.COMPLETE]
    if earlier := [number for number in good if number != state.stable]:
        return earlier[-1]
    raise PlanError("no other revision has completed; name one with --to-revision")


def _start(state: RolloutStatus, now: datetime) -> None:
    state.phase, state.wave, state.started_at = Phase.PROGRESSING, 0, _timestamp(now)
    state.message = state.progressed_at = state.soaking_since = ""


def _is_rollback(state: RolloutStatus, inputs: RolloutInput) -> bool:
    """True for any return to the last good revision, and for an undo to any completed revision."""
    if state.target == state.revision:
        return inputs.is_stable or state.target == state.stable
    good = [entry.revision for entry in state.history if entry.result == Phase.COMPLETE]
    return state.target in (state.stable, *good)


def _set_waves(state: RolloutStatus, rollout: Rollout, inputs: RolloutInput, now: datetime) -> None:
    """Assigns members to waves once. Later, only the last wave's members and the pacing change."""
    if not state.waves:
        if not inputs.health:
            return
        state.waves = assign_waves(
            rollout, {name: inputs.clusters[name].labels for name in inputs.health}
        )
        state.wave = min(state.wave, len(state.waves) - 1)
        state.started_at = state.started_at or _timestamp(now)
        # A status without waves may belong to a rollout in progress. A member that already has the
        # revision must still be checked, whichever wave its labels would now put it in.
        reached = {name for wave in state.waves[: state.wave + 1] for name in wave.members}
        for name in sorted(_updated(state) - reached):
            for wave in state.waves:
                wave.members.pop(name, None)
            state.waves[state.wave].members[name] = ""
        for wave in state.waves[:-1]:
            wave.skipped = "" if wave.members else Skipped.EMPTY

    configured = assign_waves(rollout, {})
    if [wave.name for wave in configured] == [wave.name for wave in state.waves]:
        for wave, new in zip(state.waves, configured, strict=True):
            wave.soak, wave.deadline, wave.max_in_flight = new.soak, new.deadline, new.max_in_flight

    # No wave depends on the last, so it takes new members and does not wait for absent ones.
    *earlier, rest = state.waves
    updated = _updated(state)
    taken = {n for wave in earlier for n in wave.members if not wave.skipped or n in updated}
    names = (inputs.writable - taken) | (rest.members.keys() & updated)
    rest.members = dict.fromkeys(sorted(names), "")

    for wave in state.waves:
        for name, identity in wave.members.items():
            if not identity and name in inputs.clusters:
                wave.members[name] = inputs.clusters[name].identity


def _step(
    state: RolloutStatus, rollout: Rollout, inputs: RolloutInput, now: datetime
) -> datetime | None:
    # Don't complete without members: nothing would have shown this revision to be good.
    if not state.waves or (state.wave == len(state.waves) - 1 and not inputs.writable):
        state.progressed_at = state.soaking_since = ""
        _set_message(state, "no member to roll out to")
        return None
    wave = state.waves[state.wave]
    is_last = wave is state.waves[-1]
    absent = _absent_members(state, inputs)

    # Members of earlier waves are checked too, in case they have become unhealthy.
    reached = [
        name
        for each in skippable(state).values()
        for name, identity in sorted(each.members.items())
        if name in inputs.health and inputs.clusters[name].identity == identity
    ]
    updated = _updated(state)
    health = {name: inputs.health[name] for name in reached if name in updated}
    if broken := sorted(name for name in health if health[name] is Health.FAILED):
        _fail(state, rollout, f"failed in {short_list(broken)}")
        return None
    unready = [n for n in health if health[n] is Health.PROGRESSING and n not in absent]
    if unready or (absent and not is_last):
        state.soaking_since = ""
    if None in health.values():
        return None

    waiting = [name for name in reached if name not in updated and name in inputs.writable]
    in_flight = {*unready, *(absent.keys() & updated)}
    room = len(waiting) if wave.max_in_flight is None else wave.max_in_flight - len(in_flight)
    for name in waiting[: max(room, 0)]:
        state.members[name], state.progressed_at = state.target, _timestamp(now)
        unready.append(name)
    if late := [name for name in unready if name in inputs.writable]:
        return _wait_for_readiness(state, rollout, late, now)
    blockers = dict.fromkeys(unready, "paused") | (absent if waiting or not is_last else {})
    if not (is_last or wave.skipped) and wave.members.keys() <= inputs.scaled_to_zero:
        blockers = dict.fromkeys(wave.members, "no replicas") | blockers
    if blockers:
        # There is no evidence that the revision is bad either, so the deadline does not run.
        state.progressed_at = state.soaking_since = ""
        members = short_list([f"{name} ({why})" for name, why in sorted(blockers.items())])
        advice = "to go on without evidence, run `federation rollout promote`"
        _set_message(state, f"{wave.name}: waiting for {members}; {advice}")
        return None

    state.soaking_since = state.soaking_since or _timestamp(now)
    soaked_at = datetime.fromisoformat(state.soaking_since) + _duration(wave.soak)
    if wave.members and not wave.skipped and now < soaked_at:
        _set_message(state, f"{wave.name}: soaking")
        return soaked_at
    state.wave, state.progressed_at, state.soaking_since = state.wave + 1, _timestamp(now), ""
    if state.wave < len(state.waves):
        return _step(state, rollout, inputs, now)
    _end(state, Phase.COMPLETE, "")
    return None


def _updated(state: RolloutStatus) -> set[str]:
    return {name for name, revision in state.members.items() if revision == state.target}


def _absent_members(state: RolloutStatus, inputs: RolloutInput) -> dict[str, str]:
    """The current wave's members that cannot test the revision now, each with the reason."""
    wave, absent = state.waves[state.wave], {}
    for name, identity in {} if wave.skipped else wave.members.items():
        cluster = inputs.clusters.get(name)
        if cluster is None:
            absent[name] = "unjoined"
        elif cluster.identity != identity:
            absent[name] = "now another cluster" if cluster.identity else "not identified"
        elif name not in inputs.health:
            absent[name] = "drained" if cluster.draining else "deselected"
        elif name in inputs.paused_members:
            absent[name] = "paused"
    return absent


def _wait_for_readiness(
    state: RolloutStatus, rollout: Rollout, unready: list[str], now: datetime
) -> datetime | None:
    wave = state.waves[state.wave]
    state.progressed_at, state.soaking_since = state.progressed_at or _timestamp(now), ""
    limit = datetime.fromisoformat(state.progressed_at) + _duration(wave.deadline)
    if now >= limit:
        _fail(state, rollout, f"not ready within the deadline in {short_list(unready)}")
        return None
    _set_message(state, f"{wave.name}: waiting for {short_list(unready)}")
    return limit


def _fail(state: RolloutStatus, rollout: Rollout, cause: str) -> None:
    cause = f"revision {state.target} {cause}"
    if rollout.on_failure == "Rollback" and state.stable:
        _end(state, Phase.ROLLED_BACK, f"{cause}; back on revision {state.stable}")
    else:
        _end(state, Phase.HALTED, f"{cause}; edit it, or run `federation rollout undo` or `resume`")


def _end(state: RolloutStatus, phase: Phase, message: str) -> None:
    if phase is Phase.COMPLETE:
        state.stable = state.target
        for wave in state.waves:
            wave.members = {}
        if state.target != state.revision:
            message = f"revision {state.revision} is undone; members run revision {state.target}"
    state.phase, state.progressed_at, state.soaking_since = phase, "", ""
    _set_message(state, message)
    if phase is not Phase.HALTED:
        state.members = {}
    for entry in state.history:
        if entry.revision == state.target:
            entry.result = phase


def _set_message(state: RolloutStatus, message: str) -> None:
    state.message = "; ".join(filter(None, [message, short_list(skip_messages(state))]))


def _trim_history(state: RolloutStatus, limit: int) -> None:
    in_use = {state.revision, state.target, state.stable, *state.members.values()}
    recent = state.history[-min(max(limit, 1), _MAX_HISTORY) :]
    state.history = [e for e in state.history if e in recent or e.revision in in_use]


def _duration(text: str) -> timedelta:
    return timedelta(seconds=min(seconds(text), _MAX_SECONDS))


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
