"""Waits for federated resources to propagate, or to be ready."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from federation.admin.host import Host, ResourceCache, TypedResource
from federation.admin.host.selection import ResourceSelection
from federation.api.federated import Health, Placement, Reason
from federation.errors import UserError
from federation.plan.names import is_namespace, is_reserved
from federation.plan.status import PROPAGATION, READY


@dataclass(frozen=True)
class WaitResult:
    typed: TypedResource
    state: Literal["propagated", "ready", "waiting", "stalled"]
    reasons: Sequence[str] = ()

    @property
    def done(self) -> bool:
        return self.state in ("propagated", "ready")


def pending_reasons(typed: TypedResource) -> list[str]:
    """The problems that the status reports: the resource's first, then each member's."""
    if not typed.resource.observed:
        generation = typed.resource.metadata.generation
        return [f"the controller has not yet reported on generation {generation}"]
    reasons = []
    for entry in typed.status.clusters:
        if state := entry.status or (entry.health if entry.health != Health.READY else ""):
            reasons.append(": ".join(filter(None, [entry.name, state, entry.message])))
    problem = typed.status.condition(PROPAGATION)
    if problem and problem.reason and not (reasons and problem.reason == Reason.CHECK_CLUSTERS):
        reasons.insert(0, ": ".join(filter(None, [problem.reason, problem.message])))
    return reasons


def result_for(typed: TypedResource, ready: bool) -> WaitResult:
    """With `ready`, a resource that does not report readiness need only have propagated."""
    if typed.resource.deleting:
        return WaitResult(typed, "waiting", ["it is being deleted", *pending_reasons(typed)])
    if not typed.resource.observed:
        return WaitResult(typed, "waiting", pending_reasons(typed))
    readiness = typed.status.condition(READY)
    goal = READY if ready and readiness else PROPAGATION
    if _is_true(typed, goal):
        return WaitResult(typed, "ready" if goal == READY else "propagated")
    reasons = pending_reasons(typed)
    if readiness and readiness.message and (typed.status.rollout or not reasons):
        reasons.insert(0, f"{readiness.reason}: {readiness.message}")
    stalled = ready and _is_true(typed, "Stalled")
    return WaitResult(typed, "stalled" if stalled else "waiting", reasons)


async def wait(
    host: Host,
    selections: Sequence[ResourceSelection],
    ready: bool,
    timeout: float,
    on_progress: Callable[[str], None],
) -> list[WaitResult]:
    """Returns when all are done at the same time, when one has stalled, or at the timeout."""
    cache = ResourceCache(host, selections)
    deadline = time.monotonic() + timeout
    async with cache.watching():
        while True:
            results = [result_for(typed, ready) for typed in cache.resources()]
            if not results:
                raise UserError("no federated resource matches; check the type, -n and -l")
            if ready:
                _check_readiness_is_reported(results, all(each.name for each in selections))
            results = [stall_if_unplaced(each, host.system_namespace) for each in results]
            stalled = any(each.state == "stalled" for each in results)
            left = deadline - time.monotonic()
            if outage := cache.outage:
                if left <= 0:
                    raise outage
            elif stalled or left <= 0 or all(each.done for each in results):
                return results
            on_progress(_progress(results))
            await cache.changed(left)


def stall_if_unplaced(result: WaitResult, system_namespace: str) -> WaitResult:
    """Fails a placement that selects no member, so that a typo does not pass as success."""
    typed = result.typed
    if not result.done or typed.status.clusters:
        return result
    if is_namespace(typed.target) and is_reserved(typed.resource.metadata.name, system_namespace):
        return result
    placement = typed.resource.read_spec().placement or Placement()
    if placement.clusters == [] or placement == Placement():
        return result
    advice = "its placement selects no member; correct it, or set `clusters: []` if that is meant"
    return WaitResult(typed, "stalled", [advice])


def _check_readiness_is_reported(results: list[WaitResult], named: bool) -> None:
    """Keeps `--ready` from succeeding for resources that have only propagated."""
    silent = [each.typed for each in results if each.state == "propagated"]
    if silent and (named or len(silent) == len(results)):
        raise UserError(
            f"{silent[0].name} does not report readiness; set spec.readiness: true, or drop --ready"
        )


def _is_true(typed: TypedResource, type_: str) -> bool:
    condition = typed.status.condition(type_)
    return condition is not None and condition.status == "True"


def _progress(results: list[WaitResult]) -> str:
    behind = [each for each in results if not each.done]
    example = "".join(f": {each.typed.name}, {'; '.join(each.reasons[:1])}" for each in behind[:1])
    return f"Waiting for {len(behind)} of {len(results)}{example}"
