"""How a replica schedule bears on a spec, with its preference and after it."""

import msgspec
from msgspec.structs import replace

from federation.api.federated import ClusterRef, Federated, Placement, Schedule, Spec
from federation.api.rollout import Phase
from federation.objects import Json
from federation.plan.digest import digest
from federation.plan.placement.replicas import scheduled


def replicas_digest(spec: Spec) -> str:
    """Changes when the template or an override asks for another number of replicas."""
    counts: list[object] = [_count_in(spec.template)]
    for override in spec.overrides or ():
        operations = [op for op in override.cluster_overrides or () if op.path == "/spec/replicas"]
        if operations or _count_in(override.merge) is not None:
            target = override.cluster_name, override.cluster_selector
            counts.append([target, operations, _count_in(override.merge)])
    return digest(msgspec.json.encode(counts, order="sorted"))


def runs_anywhere(spec: Spec, schedule: Schedule | None) -> bool:
    """Whether some member may be given replicas, as opposed to all being scaled to zero."""
    if schedule and schedule.replicas:
        return any(schedule.replicas.values())
    overrides = spec.overrides or ()
    operations = (op for override in overrides for op in override.cluster_overrides or ())
    return (
        _count_in(spec.template) != 0
        or any(_count_in(override.merge) for override in overrides)
        or any(op.value for op in operations if op.path == "/spec/replicas")
    )


def left_over(schedule: Schedule, spec: Spec, resource: Federated) -> Schedule:
    """What lasts without the preference: the members, and their shares until a count is edited."""
    counts = replicas_digest(spec)
    if not schedule.replicas_digest:
        return replace(schedule, replicas_digest=counts)
    # A member on an earlier revision keeps its share until the edit reaches it.
    rollout = resource.read_status().rollout if resource.observed else None
    everywhere = spec.rollout is None or (rollout and rollout.phase == Phase.COMPLETE)
    if counts == schedule.replicas_digest or not everywhere:
        return schedule
    return replace(schedule, replicas={}, members=[*schedule.members, *schedule.replicas])


def as_scheduled(spec: Spec, schedule: Schedule | None, has_preference: bool) -> Spec:
    if schedule is None:
        return spec
    if has_preference or schedule.replicas_digest == replicas_digest(spec):
        spec = scheduled(spec, schedule.replicas)
    names = [*schedule.replicas, *schedule.members]
    return replace(spec, placement=Placement([ClusterRef(name) for name in names]))


def _count_in(body: Json | None) -> object:
    spec = (body or {}).get("spec")
    return spec.get("replicas") if isinstance(spec, dict) else None
