"""Which members a placement selects."""

import re
from collections.abc import Callable, Mapping

import msgspec

from federation.api.federated import Placement, Requirement, Selector
from federation.plan.errors import PlanError

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_LABEL_VALUE = re.compile(f"({_NAME})?")


class ClusterInfo(msgspec.Struct, frozen=True):
    """What planning knows of one KubeFedCluster."""

    name: str
    labels: dict[str, str] = {}
    same_as: str = ""
    """For a cluster joined twice, the name under which it is served."""
    identified: bool = True
    """False until we have asked for its identity. Until then it may be another member's alias."""
    draining: bool = False
    namespace: str = ""
    """If set, the only namespace that we may use there."""
    identity: str = ""
    """Identifies the actual cluster, whatever name it is joined under. Empty while unknown."""

    @property
    def served_as(self) -> str:
        return self.same_as or self.name


Clusters = Mapping[str, ClusterInfo]


def select(placement: Placement | None, clusters: Clusters) -> set[str]:
    if placement is None:
        return set()
    if placement.clusters is not None:
        return {ref.name for ref in placement.clusters if ref.name in clusters}
    if placement.cluster_selector is None:
        return set()
    matches = matcher(placement.cluster_selector)
    return {name for name, cluster in clusters.items() if matches(cluster.labels)}


def requirements_of(selector: Selector) -> list[Requirement]:
    labels = [Requirement(key, "In", [v]) for key, v in (selector.match_labels or {}).items()]
    return [*labels, *(selector.match_expressions or ())]


def matcher(selector: Selector) -> Callable[[Mapping[str, str]], bool]:
    """Raises PlanError at once, before any matching, if Kubernetes would refuse the selector."""
    requirements = requirements_of(selector)
    for requirement in requirements:
        _validate(requirement)
    return lambda labels: all(_is_met(requirement, labels) for requirement in requirements)


def _is_met(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    if requirement.values:
        return (labels.get(requirement.key) in requirement.values) == (requirement.operator == "In")
    return (requirement.key in labels) == (requirement.operator == "Exists")


def _validate(requirement: Requirement) -> None:
    key, operator, values = requirement.key, requirement.operator, requirement.values or []
    if not _LABEL_KEY.fullmatch(key):
        raise PlanError(f"selector key {key!r} is not a valid label key")
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        raise PlanError(f"selector operator {operator!r} is not In, NotIn, Exists or DoesNotExist")
    if bool(values) != (operator in ("In", "NotIn")):
        raise PlanError(f"{operator} on {key!r} {'takes no' if values else 'needs'} values")
    for value in values:
        if not _LABEL_VALUE.fullmatch(value):
            raise PlanError(f"selector value {value!r} is not a valid label value")
