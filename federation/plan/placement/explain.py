"""Why each member is, or is not, selected for a resource. `decide` says which; this finds words."""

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


def explain(resource: Federated, situation: PlanInput) -> dict[str, Explanation]:
    """By member. It includes those that the placement names, but that are not joined."""
    decision = decide(resource, situation)
    verdicts = {
        name: _verdict(resource, situation, decision, site)
        for name, site in situation.clusters.items()
    }
    for cluster in _placement(resource).clusters or ():
        verdicts.setdefault(
            cluster.name, Explanation(False, "listed, but no such member is joined")
        )
    return dict(sorted(verdicts.items()))


def _verdict(
    resource: Federated, situation: PlanInput, decision: Decision, site: ClusterInfo
) -> Explanation:
    selected = site.served_as in decision.selected and decision.may_have_copies
    if site.same_as:
        return Explanation(selected, f"the same cluster as {site.same_as}")
    if decision.problem and not decision.selected:
        return Explanation(False, f"undecided ({decision.problem.reason})")
    if not decision.may_have_copies:
        return Explanation(False, "this namespace itself is never written; objects in it are")
    names = [site, *(other for other in situation.clusters.values() if other.same_as == site.name)]
    if selected or site.served_as not in decision.placed:
        if decision.schedule:
            return Explanation(selected, _by_schedule(decision.schedule, site))
        matched, reason = _by_placement(_placement(resource), site)
        return Explanation(selected, reason if matched == selected else "by its other name")
    if closed := next((s for s in names if not accepts(s, resource, situation.target)), None):
        limit = f"limited to namespace {closed.namespace}"
        return Explanation(False, "the member is drained" if closed.draining else limit)
    assert situation.namespace, "nothing else narrows a placement"
    _, reason = _by_placement(_placement(situation.namespace), site)
    return Explanation(False, f"left out by its FederatedNamespace: {reason}")


def _placement(resource: Federated) -> Placement:
    try:
        return resource.read_spec().placement or Placement()
    except (msgspec.ValidationError, RecursionError):
        return Placement()


def _by_schedule(schedule: Schedule, site: ClusterInfo) -> str:
    if site.name in schedule.replicas:
        return f"scheduled, replicas: {schedule.replicas[site.name]}"
    if site.name in schedule.members:
        return "in its last replica schedule, until the placement is edited"
    return "not in its replica schedule"


def _by_placement(placement: Placement, site: ClusterInfo) -> tuple[bool, str]:
    if placement.clusters is not None:
        listed = any(cluster.name == site.name for cluster in placement.clusters)
        ignored = ", which beats the selector" if placement.cluster_selector else ""
        return listed, f"{'' if listed else 'not '}listed in placement.clusters{ignored}"
    selector = placement.cluster_selector
    if selector is None:
        return False, "the placement has no clusters and no selector"
    terms = requirements_of(selector)
    for term in terms:
        if not matcher(Selector(None, [term]))(site.labels):
            value = site.labels.get(term.key)
            has = f"no label {term.key}" if value is None else f"{term.key}={value}"
            return False, f"needs {_spell(term)}, has {has}"
    return True, f"matches {','.join(map(_spell, terms)) or 'the empty selector'}"


def _spell(term: Requirement) -> str:
    values = term.values or []
    if term.operator == "In" and len(values) == 1:
        return f"{term.key}={values[0]}"
    return _OPERATORS[term.operator].format(term.key, ",".join(values))
