"""Explains in words why `decide` did or did not select each member for a resource."""

import msgspec

from federation.api.federated import Federated, Placement, Schedule
from federation.api.selector import Requirement, Selector
from federation.objects import Wire
from federation.plan.decide import accepts, decide
from federation.plan.decision import Decision, PlanInput
from federation.plan.placement.selection import ClusterInfo, matcher, requirements_of

_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


class Explanation(Wire):
    selected: bool
    reason: str


def explain(resource: Federated, inputs: PlanInput) -> dict[str, Explanation]:
    """By member name, including names in the placement that are not joined."""
    decision = decide(resource, inputs)
    result = {
        name: _explain_cluster(resource, inputs, decision, cluster)
        for name, cluster in inputs.clusters.items()
    }
    for ref in _placement(resource).clusters or ():
        result.setdefault(ref.name, Explanation(False, "listed, but no such member is joined"))
    return dict(sorted(result.items()))


def _explain_cluster(
    resource: Federated, inputs: PlanInput, decision: Decision, cluster: ClusterInfo
) -> Explanation:
    selected = cluster.served_as in decision.selected and decision.may_have_copies
    if cluster.same_as:
        return Explanation(selected, f"the same cluster as {cluster.same_as}")
    if decision.problem and not decision.selected:
        return Explanation(False, f"undecided ({decision.problem.reason})")
    if not decision.may_have_copies:
        return Explanation(False, "this namespace itself is never written; objects in it are")
    aliases = [cluster, *(c for c in inputs.clusters.values() if c.same_as == cluster.name)]
    if selected or cluster.served_as not in decision.placed:
        if decision.schedule:
            return Explanation(selected, _by_schedule(decision.schedule, cluster))
        matched, reason = _by_placement(_placement(resource), cluster)
        return Explanation(selected, reason if matched == selected else "by its other name")
    if closed := next((c for c in aliases if not accepts(c, resource, inputs.target)), None):
        limit = f"limited to namespace {closed.namespace}"
        return Explanation(False, "the member is drained" if closed.draining else limit)
    assert inputs.namespace, "nothing else narrows a placement"
    _, reason = _by_placement(_placement(inputs.namespace), cluster)
    return Explanation(False, f"left out by its FederatedNamespace: {reason}")


def _placement(resource: Federated) -> Placement:
    try:
        return resource.read_spec().placement or Placement()
    except (msgspec.ValidationError, RecursionError):
        return Placement()


def _by_schedule(schedule: Schedule, cluster: ClusterInfo) -> str:
    if cluster.name in schedule.replicas:
        return f"scheduled, replicas: {schedule.replicas[cluster.name]}"
    if cluster.name in schedule.members:
        return "in its last replica schedule, until the placement is edited"
    return "not in its replica schedule"


def _by_placement(placement: Placement, cluster: ClusterInfo) -> tuple[bool, str]:
    if placement.clusters is not None:
        listed = any(ref.name == cluster.name for ref in placement.clusters)
        ignored = ", which beats the selector" if placement.cluster_selector else ""
        return listed, f"{'' if listed else 'not '}listed in placement.clusters{ignored}"
    selector = placement.cluster_selector
    if selector is None:
        return False, "the placement has no clusters and no selector"
    terms = requirements_of(selector)
    for term in terms:
        if not matcher(Selector(None, [term]))(cluster.labels):
            value = cluster.labels.get(term.key)
            has = f"no label {term.key}" if value is None else f"{term.key}={value}"
            return False, f"needs {_format_requirement(term)}, has {has}"
    return True, f"matches {','.join(map(_format_requirement, terms)) or 'the empty selector'}"


def _format_requirement(term: Requirement) -> str:
    values = term.values or []
    if term.operator == "In" and len(values) == 1:
        return f"{term.key}={values[0]}"
    return _OPERATORS[term.operator].format(term.key, ",".join(values))
