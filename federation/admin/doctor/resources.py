"""What keeps resources from being as specified: holds, pauses and failures."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from federation.admin.doctor.finding import Finding, or_ok
from federation.admin.host.cache import Scene, is_paused
from federation.admin.host.resource_cache import Found
from federation.admin.removals.holds import held_in, remedy_for
from federation.admin.resources.wait import lags, standing_of, unless_unplaced
from federation.api.federated import State
from federation.plan.truncate import some_of

_STUCK = timedelta(minutes=2)
_PASSING = "", State.PROPAGATING, State.WAITING_FOR_REMOVAL, State.WAITING_FOR_ROLLOUT
_MOST_STUCK = 10


def check_resources(scene: Scene, resources: list[Found]) -> list[Finding]:
    return [
        *or_ok("removals", "none held", _holds(scene, resources)),
        *or_ok("pauses", "none", _pauses(scene, resources)),
        *or_ok("deletions", "none stuck", _deletions(resources)),
        *or_ok("resources", f"{len(resources)}, none failing", _failing(scene, resources)),
    ]


def _holds(scene: Scene, resources: list[Found]) -> Iterator[Finding]:
    for name, cluster in (scene.members or {}).items():
        if hold := cluster.status.held_removals:
            remedy = remedy_for([each for f in resources for each in held_in(f, name)], name)
            yield Finding("warning", "removals", f"{hold.count} held in {name}", remedy)


def _pauses(scene: Scene, resources: list[Found]) -> Iterator[Finding]:
    if scene.settings.config.paused:
        remedy = "federation rollout resume --all"
        yield Finding("warning", "pauses", "the whole federation is paused", remedy)
    for name, cluster in (scene.members or {}).items():
        if is_paused(cluster):
            remedy = f"federation rollout resume kubefedcluster/{name}"
            yield Finding("warning", "pauses", f"member {name} is paused", remedy)
    if paused := [found.full_name for found in resources if found.resource.paused]:
        remedy = f"federation rollout resume {paused[0]}{', and so on' * (len(paused) > 1)}"
        yield Finding("warning", "pauses", f"paused: {some_of(paused)}", remedy)


def _deletions(resources: list[Found]) -> Iterator[Finding]:
    stuck = [found for found in resources if _is_stuck(found)]
    # The latest is most likely the one that somebody is asking about.
    stuck.sort(key=lambda found: found.resource.metadata.deletion_timestamp or "", reverse=True)
    for found in stuck[:_MOST_STUCK]:
        metadata = found.resource.metadata
        if found.resource.has_finalizer:
            text = "; ".join(lags(found)[:3]) or "its copies are being removed"
            remedy = f"mend that; for details: federation status {found.full_name}"
        else:
            text = f"it waits for {some_of(metadata.finalizers)}"
            remedy = "its copies are dealt with; see that finalizer's controller"
        yield Finding("failed", "deletions", f"{found.full_name} is stuck: {text}", remedy)
    if more := stuck[_MOST_STUCK:]:
        yield Finding("failed", "deletions", f"{len(more)} more are stuck", "federation status -A")


def _is_stuck(found: Found) -> bool:
    since = found.resource.metadata.deletion_timestamp
    if since is None:
        return False
    return _is_troubled(found) or datetime.now(UTC) - datetime.fromisoformat(since) > _STUCK


def _is_troubled(found: Found) -> bool:
    """In a way that time alone does not cure."""
    return bool(found.problem) or any(e.status not in _PASSING for e in found.status.clusters)


def _failing(scene: Scene, resources: list[Found]) -> Iterator[Finding]:
    def is_stalled(found: Found) -> bool:
        standing = unless_unplaced(standing_of(found, ready=True), scene.host.system_namespace)
        return standing.state == "stalled"

    failing = [
        found.full_name
        for found in resources
        if not found.resource.deleting and (_is_troubled(found) or is_stalled(found))
    ]
    if failing:
        text = f"{len(failing)} of {len(resources)} are not as specified: {some_of(failing)}"
        yield Finding("warning", "resources", text, f"federation status {failing[0]}")
