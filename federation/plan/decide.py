"""Decides, for one federated resource, the intent for every member."""

import msgspec

from federation.api import markers
from federation.api.federated import Cause, Federated, Placement, Reason, Spec, State
from federation.api.rollout import Phase, RolloutStatus
from federation.api.shards import shard_of
from federation.errors import UserError
from federation.objects import ResourceType
from federation.plan.decision import UNTOUCHED, Decision, DeletedWith, PlanInput, Problem
from federation.plan.digest import digest
from federation.plan.errors import PlanError
from federation.plan.intents import Hold, Release, Remove, Write
from federation.plan.limits import read_within_limits
from federation.plan.names import copy_key, is_namespace, is_reserved
from federation.plan.placement.schedule import as_scheduled, replicas_digest, without_preference
from federation.plan.placement.selection import ClusterInfo, Clusters, select
from federation.plan.removal import removal_of
from federation.plan.render.template import Renderer
from federation.plan.render.work_limit import WorkLimit
from federation.plan.rollout import content_of
from federation.plan.waves import validate

_NO_REVISION = Hold(
    State.WAITING_FOR_ROLLOUT, "no earlier revision is stored, so nothing is written"
)
_DISABLED = (
    "this type is disabled, so its copies stay as they are; run `federation enable`, "
    f"or annotate with {markers.ORPHAN}=true to delete this resource without them"
)


class _Undecidable(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        self.problem = Problem(reason, message)


def accepts(cluster: ClusterInfo, resource: Federated, target: ResourceType) -> bool:
    in_its_namespace = target.namespaced and cluster.namespace == resource.metadata.namespace
    return not cluster.draining and (in_its_namespace or not cluster.namespace)


def decide(resource: Federated, inputs: PlanInput) -> Decision:
    decision = Decision(UNTOUCHED, paused_members=inputs.paused_members)
    scopes = resource, inputs.namespace
    decision.paused = inputs.paused or any(scope and scope.paused for scope in scopes)
    name, namespace = resource.metadata.name, resource.metadata.namespace
    if is_namespace(inputs.target):
        if name != namespace:
            advice = f"a FederatedNamespace counts only in its own namespace; name it {namespace}"
            decision.problem = Problem(Reason.INVALID_NAME, advice)
        if decision.problem or is_reserved(name, inputs.system_namespace):
            decision.may_have_copies = False
            return decision
    try:
        _place(resource, inputs, decision)
    except _Undecidable as undecidable:
        decision.problem = undecidable.problem
    if resource.deleting:
        _plan_removal(resource, inputs, decision)
    return decision


def schedulable_members(resource: Federated, inputs: PlanInput, by_selector: bool) -> set[str]:
    """The members that replicas may be scheduled to. Empty if placement cannot be computed."""
    try:
        allowed = _allowed_by_namespace(resource, inputs)[0] - _closed_members(resource, inputs)
        if by_selector:
            selector = (_read_spec(resource).placement or Placement()).cluster_selector
            names = _select(Placement(None, selector), inputs.clusters, "")
            allowed &= {inputs.clusters[name].served_as for name in names}
    except _Undecidable:
        return set()
    return {name for name in allowed if not inputs.clusters[name].same_as}


def _place(resource: Federated, inputs: PlanInput, decision: Decision) -> None:
    clusters = inputs.clusters
    spec, status = _read_spec(resource), resource.read_status()
    decision.placement_digest = digest(msgspec.json.encode(spec.placement, order="sorted"))
    decision.staged = spec.rollout is not None
    decision.reports_health = spec.readiness or decision.staged
    schedule = status.schedule
    if inputs.has_preference:
        decision.schedule, decision.replicas_digest = schedule, replicas_digest(spec)
    elif schedule and schedule.placement_digest == decision.placement_digest:
        decision.schedule = without_preference(schedule, spec, resource)
    placement = as_scheduled(spec, decision.schedule, inputs.has_preference).placement
    placed = _select(placement, clusters, "this resource")
    decision.placed = frozenset(clusters[name].served_as for name in placed)
    decision.by_labels = _by_labels(spec)
    decision.closed = _closed_members(resource, inputs)
    allowed, decision.namespace_by_labels = _allowed_by_namespace(resource, inputs)
    # A schedule already omits members that the namespace excludes, so check all members for those.
    wanted = {c.served_as for c in clusters.values()} if decision.schedule else decision.placed
    decision.barred = frozenset(wanted - allowed)
    allowed -= decision.closed
    selected = [clusters[name] for name in sorted(placed) if clusters[name].served_as in allowed]
    decision.selected = frozenset(cluster.served_as for cluster in selected)
    if not inputs.enabled:
        raise _Undecidable(Reason.PROPAGATION_DISABLED, _DISABLED)
    if resource.deleting:
        return
    if inputs.has_preference and schedule is None:
        raise _Undecidable(Reason.AWAITING_SCHEDULE, "its replicas wait for a member to take them")

    work = WorkLimit()
    for revision, group in _specs_by_revision(spec, status.rollout, selected, inputs, decision):
        _plan_writes(resource, revision, group, inputs, decision, work)
    template_metadata = (spec.template or {}).get("metadata")
    if isinstance(template_metadata, dict):
        decision.ignored_finalizers = bool(template_metadata.get("finalizers"))
    if all(cluster.identified for cluster in selected):
        edit = Cause.NAMESPACE_PLACEMENT if is_namespace(inputs.target) else Cause.RESOURCE_EDITED
        decision.otherwise = removal_of(resource, edit)
    else:
        decision.otherwise = Hold(State.WAITING_FOR_REMOVAL, "a new member is being identified")


def _specs_by_revision(
    spec: Spec,
    state: RolloutStatus | None,
    selected: list[ClusterInfo],
    inputs: PlanInput,
    decision: Decision,
) -> list[tuple[Spec | None, list[ClusterInfo]]]:
    """Groups members by the spec that they get: during a rollout, some keep an earlier revision."""
    if spec.rollout is None:
        return [(spec, selected)]
    try:
        validate(spec.rollout)
    except UserError as error:
        raise _Undecidable(Reason.INVALID_SPEC, f"in the rollout, {error}") from None
    state = state or RolloutStatus()
    groups: dict[int, list[ClusterInfo]] = {}
    for cluster in selected:
        groups.setdefault(state.revision_in(cluster.served_as), []).append(cluster)
    decision.rolling_back = state.phase == Phase.ROLLED_BACK or state.target != state.revision
    recorded = inputs.revisions.get(state.revision) == content_of(spec)
    decision.behind = frozenset(
        cluster.served_as
        for cluster in selected
        if not recorded or state.revision_in(cluster.served_as) != state.target
    )
    stored = {number: inputs.revisions.get(number) for number in groups}
    return [
        (msgspec.json.decode(content, type=Spec) if content else None, groups[number])
        for number, content in stored.items()
    ]


def _plan_writes(
    resource: Federated,
    spec: Spec | None,
    clusters: list[ClusterInfo],
    inputs: PlanInput,
    decision: Decision,
    work: WorkLimit,
) -> None:
    if spec is None:
        decision.intents.update({cluster.served_as: _NO_REVISION for cluster in clusters})
        return
    metadata, target = resource.metadata, inputs.target
    key = copy_key(resource.key, target)
    shard = shard_of(metadata.namespace) if inputs.sharded else None
    spec = as_scheduled(spec, decision.schedule, inputs.has_preference)
    renderer = Renderer(spec, target, key, metadata.uid, inputs.schemas, shard, work)
    adopt = inputs.adopt and metadata.annotations.get(markers.ADOPT) != "false"
    recreate = metadata.annotations.get(markers.RECREATE) == "true"
    shared: dict[tuple[str, bool], Write] = {}
    for cluster, body in zip(clusters, renderer.render_all(clusters, inputs.outage), strict=True):
        if isinstance(body, Hold):
            decision.intents.setdefault(cluster.served_as, body)
            continue
        paused = decision.is_paused(cluster.served_as)
        if (body.hash, paused) not in shared:
            stamp = markers.Stamp(inputs.federation, metadata.uid, metadata.generation, body.hash)
            shared[body.hash, paused] = Write(body, stamp, adopt, recreate, paused)
        decision.intents.setdefault(cluster.served_as, shared[body.hash, paused])


def _read_spec(resource: Federated) -> Spec:
    try:
        return read_within_limits(resource)
    except (msgspec.ValidationError, PlanError, RecursionError) as error:
        raise _Undecidable(Reason.INVALID_SPEC, str(error)) from None


def _select(placement: Placement | None, clusters: Clusters, owner: str) -> set[str]:
    try:
        return select(placement, clusters)
    except PlanError as error:
        message = f"in the placement of {owner}, {error}"
        raise _Undecidable(Reason.COMPUTE_PLACEMENT_FAILED, message) from None


def _by_labels(spec: Spec) -> bool:
    placement = spec.placement or Placement()
    return placement.clusters is None and placement.cluster_selector is not None


def _closed_members(resource: Federated, inputs: PlanInput) -> frozenset[str]:
    clusters, target = inputs.clusters.values(), inputs.target
    return frozenset(c.served_as for c in clusters if not accepts(c, resource, target))


def _allowed_by_namespace(resource: Federated, inputs: PlanInput) -> tuple[set[str], bool]:
    """The members that the FederatedNamespace allows, and whether it selects them by label."""
    clusters, namespace = inputs.clusters, inputs.namespace
    if inputs.target.namespaced and namespace and not namespace.deleting:
        spec = _read_spec(namespace)
        names = _select(spec.placement, clusters, "its FederatedNamespace")
        return {clusters[name].served_as for name in names}, _by_labels(spec)
    if inputs.target.namespaced and inputs.namespace_required:
        name = resource.metadata.namespace
        advice = f"namespace {name} is not federated; run `federation federate namespace {name}`"
        raise _Undecidable(Reason.NAMESPACE_NOT_FEDERATED, advice)
    return set(clusters), False


def _plan_removal(resource: Federated, inputs: PlanInput, decision: Decision) -> None:
    with_namespace = inputs.deleted_with is DeletedWith.NAMESPACE
    cause = Cause.NAMESPACE_DELETED if with_namespace else Cause.RESOURCE_DELETED
    removal = Release() if inputs.deleted_with is DeletedWith.API else removal_of(resource, cause)
    decision.otherwise, decision.problem = removal, None
    if isinstance(removal, Hold):
        decision.problem = Problem(Reason.DELETION_HELD, removal.message)
    elif isinstance(removal, Remove) and not inputs.enabled:
        decision.otherwise = UNTOUCHED
        decision.problem = Problem(Reason.PROPAGATION_DISABLED, _DISABLED)
