"""Waits for federated resources to propagate, or to be ready."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from federation.admin.host.connection import Host
from federation.admin.host.resource_cache import Feed, Found
from federation.admin.host.selection import Selection
from federation.api.federated import Health, Placement, Reason
from federation.errors import UserError
from federation.plan.names import is_namespace, is_reserved
from federation.plan.status import PROPAGATION, READY


@dataclass(frozen=True)
class Standing:
    found: Found
    state: Literal["propagated", "ready", "waiting", "stalled"]
    reasons: Sequence[str] = ()

    @property
    def done(self) -> bool:
        return self.state in ("propagated", "ready")


def lags(found: Found) -> list[str]:
    """What status says is amiss: first with the resource, then in each member."""
    if not found.resource.observed:
        generation = found.resource.metadata.generation
        return [f"the controller has not yet reported on generation {generation}"]
    reasons = []
    for entry in found.status.clusters:
        if state := entry.status or (entry.health if entry.health != Health.READY else ""):
            reasons.append(": ".join(filter(None, [entry.name, state, entry.message])))
    problem = found.status.condition(PROPAGATION)
    if problem and problem.reason and not (reasons and problem.reason == Reason.CHECK_CLUSTERS):
        reasons.insert(0, ": ".join(filter(None, [problem.reason, problem.message])))
    return reasons


def standing_of(found: Found, ready: bool) -> Standing:
    """With `ready`, a resource that does not report readiness need only have propagated."""
    if found.resource.deleting:
        return Standing(found, "waiting", ["it is being deleted", *lags(found)])
    goal = READY if ready and found.status.condition(READY) else PROPAGATION
    if found.resource.observed and _holds(found, goal):
        return Standing(found, "ready" if goal == READY else "propagated")
    reasons = lags(found)
    condition = found.status.condition(READY)
    if (
        found.resource.observed
        and condition
        and condition.message
        and (found.status.rollout or not reasons)
    ):
        reasons.insert(0, f"{condition.reason}: {condition.message}")
    stalled = ready and found.resource.observed and _holds(found, "Stalled")
    return Standing(found, "stalled" if stalled else "waiting", reasons)


async def wait(
    host: Host,
    selections: Sequence[Selection],
    ready: bool,
    timeout: float,
    on_progress: Callable[[list[Standing]], None],
) -> list[Standing]:
    """Returns when all are done at once, when one has stalled, or when the time is up."""
    feed = Feed(host, selections)
    deadline = time.monotonic() + timeout
    async with feed.watching():
        while True:
            standings = [standing_of(found, ready) for found in feed.resources()]
            if not standings:
                raise UserError("no federated resource matches; check the type, -n and -l")
            if ready:
                _check_readiness_is_reported(standings, all(each.name for each in selections))
            standings = [unless_unplaced(each, host.system_namespace) for each in standings]
            stalled = any(each.state == "stalled" for each in standings)
            left = deadline - time.monotonic()
            if outage := feed.outage:
                if left <= 0:
                    raise outage
            elif stalled or left <= 0 or all(each.done for each in standings):
                return standings
            on_progress(standings)
            await feed.changed(left)


def unless_unplaced(standing: Standing, system_namespace: str) -> Standing:
    """Or a pipeline would take a mistyped placement for a success."""
    found = standing.found
    if not standing.done or found.status.clusters:
        return standing
    if is_namespace(found.target) and is_reserved(found.resource.metadata.name, system_namespace):
        return standing
    placement = found.resource.read_spec().placement or Placement()
    if placement.clusters == [] or placement == Placement():
        return standing
    advice = "its placement selects no member; correct it, or set `clusters: []` if that is meant"
    return Standing(found, "stalled", [advice])


def _check_readiness_is_reported(standings: list[Standing], named: bool) -> None:
    """Or a pipeline would take "propagated" for "ready"."""
    silent = [each.found for each in standings if each.state == "propagated"]
    if silent and (named or len(silent) == len(standings)):
        raise UserError(
            f"{silent[0].name} does not report readiness; set spec.readiness: true, or drop --ready"
        )


def _holds(found: Found, type_: str) -> bool:
    condition = found.status.condition(type_)
    return condition is not None and condition.status == "True"
