"""The waves of a rollout: which members each has, and which may be skipped."""

from collections.abc import Mapping, Set

from federation.api.durations import seconds
from federation.api.rollout import Phase, Rollout, RolloutStatus, Skipped, Wave, WaveStatus
from federation.api.selector import Selector
from federation.plan.errors import PlanError
from federation.plan.placement.selection import matcher

Labels = Mapping[str, Mapping[str, str]]
"""Each member's labels, by its name."""


def validate(rollout: Rollout) -> None:
    """Raises UserError."""
    assign_waves(rollout, {})


def assign_waves(rollout: Rollout, labels: Labels) -> list[WaveStatus]:
    """Assigns these members to the rollout's waves, and adds a last wave for the rest."""
    waves, remaining = [], sorted(labels)
    for number, wave in enumerate([*rollout.waves, Wave(Selector(), "the rest")], start=1):
        matches = matcher(wave.cluster_selector)
        limit = rollout.max_in_flight if wave.max_in_flight is None else wave.max_in_flight
        if limit is not None and limit < 1:
            raise PlanError("maxInFlight must be at least 1")
        soak, deadline = wave.soak or rollout.soak, wave.deadline or rollout.deadline
        for duration in soak, deadline:
            seconds(duration)
        members = {name: "" for name in remaining if matches(labels[name])}
        waves.append(WaveStatus(wave.name or f"wave {number}", soak, deadline, limit, members))
        remaining = [name for name in remaining if name not in members]
    return waves


def empty_waves(rollout: Rollout, labels: Labels) -> list[str]:
    """The waves that a rollout in these selected members would skip. Raises UserError."""
    return [wave.name for wave in assign_waves(rollout, labels)[:-1] if not wave.members]


def promote_annotation(state: RolloutStatus, index: int) -> str:
    """The annotation value that skips a wave. It has the start time, as revision numbers recur."""
    return f"{state.target}/{index + 1}/{state.started_at}"


def skippable(state: RolloutStatus) -> dict[int, WaveStatus]:
    """The waves, by index, that the rollout has reached and not skipped. Any can block it."""
    if state.phase not in (Phase.PROGRESSING, Phase.HALTED):
        return {}
    return {i: wave for i, wave in enumerate(state.waves[: state.wave + 1]) if not wave.skipped}


def blocking_wave(state: RolloutStatus, unready: Set[str]) -> int:
    """The index of the first skippable wave with an unready member, or else of the last one."""
    waves = skippable(state)
    return next((i for i, wave in waves.items() if unready & wave.members.keys()), max(waves))


def wave_to_skip(state: RolloutStatus, promote: str) -> WaveStatus | None:
    return next(
        (w for i, w in skippable(state).items() if promote == promote_annotation(state, i)), None
    )


def skip_messages(state: RolloutStatus) -> list[str]:
    """One message for each skipped wave, with the reason."""
    reasons: dict[str, str] = {Skipped.EMPTY: "no member", Skipped.PROMOTED: "promoted"}
    return [f"skipped {w.name} ({reasons[w.skipped]})" for w in state.waves if w.skipped in reasons]
