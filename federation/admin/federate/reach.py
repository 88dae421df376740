"""Warnings for when an applied bundle will not reach the members that it asks for."""

from collections.abc import Iterator, Sequence

import msgspec

from federation.admin.apply import Step
from federation.admin.federate.portable import at
from federation.admin.host import Host
from federation.api.federated import Placement
from federation.api.typeconfig import type_config_for
from federation.objects import NAMESPACES, Json
from federation.plan.errors import PlanError
from federation.plan.placement import Site, Sites, select

_FEDERATED_NAMESPACES = type_config_for(NAMESPACES).spec.federated_type.resource


async def shortfalls(host: Host, steps: Sequence[Step]) -> list[str]:
    sites = {
        c.metadata.name: Site(c.metadata.name, c.metadata.labels) for c in await host.clusters()
    }
    placed = [step for step in steps if at(step.entry.body, "spec", "placement")]
    warnings = [warning for step in placed for warning in _surprises(step, sites)]
    if (await host.settings()).only_namespace:
        if any(step.entry.namespace != host.system_namespace for step in placed):
            warnings.append(f"this control plane reads only {host.system_namespace}; use -n")
        return list(dict.fromkeys(warnings))
    wanted: dict[str, set[str]] = {}
    namespaces: dict[str, Json | None] = {}
    for step in placed:
        if step.resource.kind == _FEDERATED_NAMESPACES.kind:
            namespaces[step.entry.name] = step.result or step.entry.body
        elif step.entry.namespace:
            wanted.setdefault(step.entry.namespace, set()).update(_selected(step.entry.body, sites))
    for name, members in wanted.items():
        namespace = namespaces.get(name) or await host.client.read(
            _FEDERATED_NAMESPACES, (name, name), Json
        )
        if namespace is None:
            warnings.append(
                f"namespace {name} is not federated, so nothing in it propagates; "
                f"run `federation federate namespace {name}`"
            )
        elif barred := sorted(members - _selected(namespace, sites)):
            warnings.append(
                f"the FederatedNamespace {name} keeps its contents out of {', '.join(barred)}; "
                f"widen its placement with `kubectl edit -n {name} fns {name}`"
            )
    return list(dict.fromkeys(warnings))


def _surprises(step: Step, sites: Sites) -> Iterator[str]:
    if step.outcome == "exists":
        return
    asked = _placement(step.entry.body)
    for cluster in asked.clusters or ():
        if cluster.name not in sites:
            yield f"no member is called {cluster.name}; the members are: {', '.join(sites)}"
    if asked.cluster_selector is not None and not _selected(step.entry.body, sites):
        yield "the selector matches no member; see `kubectl get kubefedclusters -A --show-labels`"
    for name in sorted(at(step.result, "spec").keys() - at(step.entry.body, "spec").keys()):
        yield f"{step.label} keeps spec.{name}, which another tool wrote; use that tool to drop it"


def _placement(body: Json) -> Placement:
    try:
        return msgspec.convert(at(body, "spec", "placement"), Placement)
    except msgspec.ValidationError:
        return Placement()


def _selected(body: Json, sites: Sites) -> set[str]:
    try:
        return select(_placement(body), sites)
    except PlanError:
        return set()
