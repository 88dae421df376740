"""Applies a replica schedule to a spec, while its preference exists and after it is deleted."""

import msgspec
from msgspec.structs import replace

from federation.api.federated import (
    ClusterRef,
    Federated,
    Operation,
    Override,
    Placement,
    Schedule,
    Spec,
)
from federation.api.rollout import Phase
from federation.objects import Json
from federation.plan.digest import digest

_REPLICAS = "/spec/replicas"


def replicas_digest(spec: Spec) -> str:
    """Changes when the template or an override asks for another number of replicas."""
    counts: list[object] = [_replicas_in(spec.template)]
    for override in spec.overrides or ():
        operations = [op for op in override.cluster_overrides or () if op.path == _REPLICAS]
        if operations or _replicas_in(override.merge) is not None:
            target = override.cluster_name, override.cluster_selector
            counts.append([target, operations, _replicas_in(override.merge)])
    return digest(msgspec.json.encode(counts, order="sorted"))


def runs_anywhere(spec: Spec, schedule: Schedule | None) -> bool:
    """False if every member is scaled to zero, and true if any may be given replicas."""
    if schedule and schedule.replicas:
        return any(schedule.replicas.values())
    overrides = spec.overrides or ()
    operations = (op for override in overrides for op in override.cluster_overrides or ())
    return (
        _replicas_in(spec.template) != 0
        or any(_replicas_in(override.merge) for override in overrides)
        or any(op.value for op in operations if op.path == _REPLICAS)
    )


def without_preference(schedule: Schedule, spec: Spec, resource: Federated) -> Schedule:
    """Without its preference, a schedule keeps its members, and its counts until one is edited."""
    counts = replicas_digest(spec)
    if not schedule.replicas_digest:
        return replace(schedule, replicas_digest=counts)
    # During a rollout, keep the counts until the edit has reached every member.
    rollout = resource.read_status().rollout if resource.observed else None
    rolled_out = spec.rollout is None or (rollout and rollout.phase == Phase.COMPLETE)
    if counts == schedule.replicas_digest or not rolled_out:
        return schedule
    return replace(schedule, replicas={}, members=[*schedule.members, *schedule.replicas])


def as_scheduled(spec: Spec, schedule: Schedule | None, has_preference: bool) -> Spec:
    """The spec as KubeFed's scheduler would have rewritten it. We leave the stored one alone."""
    if schedule is None:
        return spec
    if has_preference or schedule.replicas_digest == replicas_digest(spec):
        spec = replace(spec, overrides=_with_replicas(spec.overrides or [], schedule.replicas))
    names = [*schedule.replicas, *schedule.members]
    return replace(spec, placement=Placement([ClusterRef(name) for name in names]))


def _with_replicas(overrides: list[Override], replicas: dict[str, int]) -> list[Override]:
    result = [override for override in overrides if override.cluster_name not in replicas]
    by_name = {override.cluster_name: override for override in overrides}
    for name, count in replicas.items():
        override = by_name.get(name, Override(name))
        operations = [op for op in override.cluster_overrides or () if op.path != _REPLICAS]
        operations.append(Operation(_REPLICAS, "add", count))
        result.append(replace(override, cluster_overrides=operations))
    return result


def _replicas_in(body: Json | None) -> object:
    spec = (body or {}).get("spec")
    return spec.get("replicas") if isinstance(spec, dict) else None
