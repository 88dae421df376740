"""Checks for held removals, pauses, stuck deletions and failing resources."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from federation.admin.doctor.result import CheckResult, or_ok
from federation.admin.host import HostCache, TypedResource
from federation.admin.host.cache import is_paused
from federation.admin.removals.holds import held_in, remedy_for
from federation.admin.resources.wait import pending_reasons, result_for, stall_if_unplaced
from federation.api.federated import State
from federation.plan.truncate import short_list

_STUCK = timedelta(minutes=2)
_TRANSIENT = "", State.PROPAGATING, State.WAITING_FOR_REMOVAL, State.WAITING_FOR_ROLLOUT
_MOST_STUCK = 10


def check_resources(cache: HostCache, resources: list[TypedResource]) -> list[CheckResult]:
    return [
        *or_ok("removals", "none held", _holds(cache, resources)),
        *or_ok("pauses", "none", _pauses(cache, resources)),
        *or_ok("deletions", "none stuck", _deletions(resources)),
        *or_ok("resources", f"{len(resources)}, none failing", _failing(cache, resources)),
    ]


def _holds(cache: HostCache, resources: list[TypedResource]) -> Iterator[CheckResult]:
    for name, cluster in (cache.members or {}).items():
        if hold := cluster.status.held_removals:
            remedy = remedy_for([each for r in resources for each in held_in(r, name)], name)
            yield CheckResult("warning", "removals", f"{hold.count} held in {name}", remedy)


def _pauses(cache: HostCache, resources: list[TypedResource]) -> Iterator[CheckResult]:
    if cache.settings.config.paused:
        remedy = "federation rollout resume --all"
        yield CheckResult("warning", "pauses", "the whole federation is paused", remedy)
    for name, cluster in (cache.members or {}).items():
        if is_paused(cluster):
            remedy = f"federation rollout resume kubefedcluster/{name}"
            yield CheckResult("warning", "pauses", f"member {name} is paused", remedy)
    if paused := [typed.full_name for typed in resources if typed.resource.paused]:
        remedy = f"federation rollout resume {paused[0]}{', and so on' * (len(paused) > 1)}"
        yield CheckResult("warning", "pauses", f"paused: {short_list(paused)}", remedy)


def _deletions(resources: list[TypedResource]) -> Iterator[CheckResult]:
    stuck = [typed for typed in resources if _is_stuck(typed)]
    # The latest is most likely the one that somebody is asking about.
    stuck.sort(key=lambda typed: typed.resource.metadata.deletion_timestamp or "", reverse=True)
    for typed in stuck[:_MOST_STUCK]:
        metadata = typed.resource.metadata
        if typed.resource.has_finalizer:
            text = "; ".join(pending_reasons(typed)[:3]) or "its copies are being removed"
            remedy = f"mend that; for details: federation status {typed.full_name}"
        else:
            text = f"it waits for {short_list(metadata.finalizers)}"
            remedy = "its copies are dealt with; see that finalizer's controller"
        yield CheckResult("failed", "deletions", f"{typed.full_name} is stuck: {text}", remedy)
    if more := len(stuck[_MOST_STUCK:]):
        yield CheckResult("failed", "deletions", f"{more} more are stuck", "federation status -A")


def _is_stuck(typed: TypedResource) -> bool:
    since = typed.resource.metadata.deletion_timestamp
    if since is None:
        return False
    return _has_lasting_problem(typed) or datetime.now(UTC) - datetime.fromisoformat(since) > _STUCK


def _has_lasting_problem(typed: TypedResource) -> bool:
    return bool(typed.problem) or any(e.status not in _TRANSIENT for e in typed.status.clusters)


def _failing(cache: HostCache, resources: list[TypedResource]) -> Iterator[CheckResult]:
    def is_stalled(typed: TypedResource) -> bool:
        result = stall_if_unplaced(result_for(typed, ready=True), cache.host.system_namespace)
        return result.state == "stalled"

    failing = [
        typed.full_name
        for typed in resources
        if not typed.resource.deleting and (_has_lasting_problem(typed) or is_stalled(typed))
    ]
    if failing:
        text = f"{len(failing)} of {len(resources)} are not as specified: {short_list(failing)}"
        yield CheckResult("warning", "resources", text, f"federation status {failing[0]}")
