"""Finds what needs the user's consent before a bundle is written, and warnings. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from federation.admin.diff.changes import Action, Change
from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.federate.apply import ApplyStep
from federation.api import markers
from federation.api.federated import Placement, Selector, Spec
from federation.api.scheduling import PREFERENCES
from federation.objects import Json
from federation.plan.copy.contents import is_container
from federation.plan.copy.volumes import may_hold_data
from federation.plan.decide import accepts
from federation.plan.decision import Decision
from federation.plan.errors import PlanError
from federation.plan.intents import Hold, Release, Remove
from federation.plan.names import copy_key
from federation.plan.placement.selection import Clusters, select
from federation.plan.truncate import short_list
from federation.plan.wrap.portable import display_name, map_at

_SEE_LABELS = "see `kubectl get kubefedclusters -A --show-labels`"
_GUARDS = markers.ORPHAN, markers.PAUSED, markers.PROTECTED


@dataclass
class Risks:
    changes: dict[str, list[Change]] = field(default_factory=lambda: defaultdict(list))
    """By member, the copies that would be removed, recreated, or created as a side effect."""
    doubts: list[str] = field(default_factory=list)
    """Likely mistakes, and checks that could not be made. These need consent."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Like warnings, these are shown before anything is written, and need no answer."""

    @property
    def need_consent(self) -> bool:
        """A released copy keeps running, so a release alone needs none."""
        actions = {change.action for changes in self.changes.values() for change in changes}
        return bool(self.doubts or actions - {Action.RELEASE})


def find_risks(steps: Sequence[ApplyStep], plan: DiffPlan) -> Risks:
    """Finds every risk except recreations, which need a dry run in the member."""
    risks = Risks(notes=_kept(steps))
    for step in steps:
        _check_matches(step, plan.after.clusters, risks)
    # A chart's Namespace takes the chart's placement, though others may live in that namespace.
    taken_over = {
        step.item.name
        for step in steps
        if step.changes and step.item.wrapped and step.type.kind == "FederatedNamespace"
    }
    for item in plan.items:
        after = plan.after_apply(item, {})
        if item.named:
            risks.warnings += _placement_warnings(item, after, plan)
            _check_waves(item, after, plan, risks)
        if not item.live:
            continue
        before = plan.before_apply(item, {})
        holders = before.selected | {entry.name for entry in item.live.read_status().clusters}
        for member in sorted(holders & plan.members):
            if plan.reaches(member, item) and _newly_unwanted(member, before, after):
                risks.changes[member].append(_removal(item, member, after))
        if holders and not item.named and item.resource.metadata.namespace in taken_over:
            for member in sorted(after.selected - holders):
                remark = "not in the input, but its namespace would be widened"
                risks.changes[member].append(_change(item, Action.CREATE, remark))
    return risks


def guess_risks(steps: Sequence[ApplyStep], blocker: str) -> Risks:
    """Lists every edit that could remove a copy, for a user who may not read enough to plan."""
    risks = Risks(notes=_kept(steps))
    for step in steps:
        if step.changes and (edit := _risky_edit(step)):
            risks.doubts.append(f"{display_name(step.item.body)} {edit}, which may delete copies")
    risks.notes.append(f"placements and waves are not checked against the members: {blocker}")
    return risks


def _risky_edit(step: ApplyStep) -> str | None:
    old, new = step.live or {}, step.result or step.item.body
    if step.type.kind in ("KubeFedCluster", PREFERENCES.kind):
        return "changes where resources are placed"
    # Of new objects, only the FederatedNamespace of a namespace that exists can remove copies.
    if not (old or (step.type.kind == "FederatedNamespace" and step.result)):
        return None
    if map_at(old, "spec", "placement") != map_at(new, "spec", "placement"):
        return "changes its placement"
    had, has = map_at(old, "metadata", "annotations"), map_at(new, "metadata", "annotations")
    if has.get(markers.RECREATE) == "true":
        return f"changes and is marked {markers.RECREATE}"
    lifted = (mark for mark in _GUARDS if mark in had and had[mark] != has.get(mark))
    return next((f"changes its {mark} mark" for mark in lifted), None)


def _kept(steps: Sequence[ApplyStep]) -> list[str]:
    holders: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for step in steps:
        if step.kept:
            holders[step.kept].append(display_name(step.item.body))
    return [
        f"the host keeps {', '.join(kept)} of {short_list(labels)}, which the input leaves out"
        for kept, labels in holders.items()
    ]


def _check_matches(step: ApplyStep, clusters: Clusters, risks: Risks) -> None:
    if step.outcome == "exists":
        return
    if step.type.kind == PREFERENCES.kind:
        return _check_preference(step, clusters, risks)
    spec = _spec(step.result or step.item.body)
    kept = "spec.placement" in step.kept
    (risks.warnings if kept else risks.doubts).extend(_unmatched(spec.placement, clusters))
    # An override may be meant for a member that is yet to join, so only a new one needs consent.
    known = [*_unmatched_overrides(_spec(step.live or {}), clusters)]
    for problem in _unmatched_overrides(spec, clusters):
        (risks.warnings if problem in known else risks.doubts).append(problem)


def _check_waves(item: DiffItem, decision: Decision, plan: DiffPlan, risks: Risks) -> None:
    """An empty wave is a warning. It needs consent if it matches no member at all."""
    undrained = [name for name, cluster in plan.after.clusters.items() if not cluster.draining]
    unmatched = plan.empty_waves(item, undrained)
    for name in plan.empty_waves(item, decision.selected):
        problem = f"the wave {name!r} matches no selected member, so the rollout skips it"
        (risks.doubts if name in unmatched else risks.warnings).append(problem)


def _check_preference(step: ApplyStep, clusters: Clusters, risks: Risks) -> None:
    """A misspelt name in a preference would scale the intended member to zero."""
    names = map_at(step.result or step.item.body, "spec", "clusters").keys() - {"*", *clusters}
    risks.doubts += [_no_member(name, clusters) for name in sorted(names)]


def _unmatched_overrides(spec: Spec, clusters: Clusters) -> Iterator[str]:
    for override in spec.overrides or ():
        if override.cluster_name and override.cluster_name not in clusters:
            yield f"in an override, {_no_member(override.cluster_name, clusters)}"
        for problem in _unmatched(Placement(None, override.cluster_selector), clusters):
            yield f"in an override, {problem}"


def _unmatched(placement: Placement | None, clusters: Clusters) -> Iterator[str]:
    match placement:
        case Placement(clusters=list(named)):
            yield from (_no_member(c.name, clusters) for c in named if c.name not in clusters)
        case Placement(cluster_selector=Selector() as selector) if _terms(selector):
            try:
                if not select(placement, clusters):
                    yield f"the selector {_terms(selector)} matches no member; {_SEE_LABELS}"
            except PlanError as error:
                yield str(error)


def _no_member(name: str, clusters: Clusters) -> str:
    return f"no member is called {name}; the members are: {', '.join(sorted(clusters)) or 'none'}"


def _terms(selector: Selector) -> str:
    terms = [f"{key}={value}" for key, value in (selector.match_labels or {}).items()]
    for term in selector.match_expressions or ():
        values = f" ({','.join(term.values)})" if term.values else ""
        terms.append(f"{term.key} {term.operator}{values}")
    return ",".join(terms)


def _spec(body: Json) -> Spec:
    try:
        return msgspec.convert(map_at(body, "spec"), Spec)
    except msgspec.ValidationError:
        return Spec()


def _placement_warnings(item: DiffItem, decision: Decision, plan: DiffPlan) -> Iterator[str]:
    """Why a resource would not reach all the members that it asks for."""
    namespace, clusters = item.resource.metadata.namespace, plan.after.clusters
    if (only := plan.after.settings.only_namespace) and namespace != only:
        yield f"this control plane reads only {only}; use -n"
    elif not clusters:
        yield "no cluster is joined; add one with `federation join`"
    elif decision.problem:
        yield decision.problem.message
    elif barred := [
        name
        for name in sorted(decision.placed - decision.selected)
        if accepts(clusters[name], item.resource, item.target)
    ]:
        yield (
            f"the FederatedNamespace {namespace} keeps its contents out of {', '.join(barred)}; "
            f"widen its placement with `kubectl edit -n {namespace} fns {namespace}`"
        )


def _newly_unwanted(member: str, before: Decision, after: Decision) -> bool:
    """Includes removals that a pause or a problem delays, since nobody is asked later."""
    if member in after.selected or not after.may_have_copies:
        return False
    if member in before.placed - after.placed or (member in before.selected and not after.problem):
        return True
    return any(
        isinstance(new, Remove) and not isinstance(old, Remove)
        for old, new in (
            (before.otherwise, after.otherwise),
            (before.intent_for(member), after.intent_for(member)),
        )
    )


def _removal(item: DiffItem, member: str, decision: Decision) -> Change:
    if isinstance(decision.otherwise, Release):
        return _change(item, Action.RELEASE, "it keeps running, without our label")
    remarks = []
    if may_hold_data(item.target, item.resource):
        remarks.append("its data may be lost")
    if is_container(item.target):
        remarks.append("if empty by then, else released")
    if isinstance(intent := decision.intent_for(member), Hold):
        remarks.append(f"later: {decision.problem.message if decision.problem else intent.message}")
    return _change(item, Action.DELETE, "; ".join(remarks))


def _change(item: DiffItem, action: Action, remark: str) -> Change:
    return Change(action, item.target.kind, *copy_key(item.resource.key, item.target), remark)
