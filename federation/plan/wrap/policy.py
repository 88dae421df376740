"""The placement, overrides and annotations that a set of objects share."""

import re
from fnmatch import fnmatchcase

import msgspec
from msgspec import UNSET, UnsetType

from federation.api.federated import Override, Placement, Requirement, Selector
from federation.api.rollout import Rollout
from federation.errors import UserError
from federation.objects import Json, Wire
from federation.plan.errors import PlanError
from federation.plan.render.overrides import Overrides

EVERYWHERE = Placement(cluster_selector=Selector())
GIVE_A_PLACEMENT = "give --clusters, --selector or --all-clusters"

_TERM = re.compile(
    r"\s*(?:!\s*(?P<absent>[^\s,=!()]+)|(?P<key>[^\s,=!()]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[^\s,=!()]*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?!$)|$)"
)


class RuleTarget(Wire):
    """Each field is a pattern, in which * matches anything."""

    kind: str = "*"
    name: str = "*"
    namespace: str = "*"

    def matches(self, kind: str, namespace: str, name: str) -> bool:
        given = kind.lower(), namespace, name
        return all(map(fnmatchcase, given, (self.kind.lower(), self.namespace, self.name)))


class OverrideRule(Override):
    target: RuleTarget | None = None
    """Without a target, the override applies to every object except Namespaces."""

    def matches(self, kind: str, namespace: str, name: str) -> bool:
        return self.target.matches(kind, namespace, name) if self.target else kind != "Namespace"


class Policy(Wire):
    """An unset field keeps its stored value. Null, false or an empty list removes it."""

    placement: Placement | None = None
    overrides: list[OverrideRule] | UnsetType | None = UNSET
    annotations: dict[str, str | None] = {}
    substitute: bool | UnsetType | None = UNSET
    readiness: bool | UnsetType | None = UNSET
    retain_replicas: bool | UnsetType | None = UNSET
    rollout: Rollout | UnsetType | None = UNSET

    @property
    def rules(self) -> list[OverrideRule]:
        return self.overrides or []

    def spec_for(self, kind: str, namespace: str, name: str) -> Json:
        """A field that is to be dropped is None."""
        rules = [rule for rule in self.rules if rule.matches(kind, namespace, name)]
        overrides = _one_per_cluster(rules)
        Overrides(overrides)  # Raises what the controller would report.
        fields = {
            "placement": self.placement or UNSET,
            "overrides": overrides if self.rules else self.overrides,
            # A namespace is to be there before any wave of its contents.
            "rollout": UNSET if kind == "Namespace" else self.rollout,
            "substitute": self.substitute,
            "readiness": self.readiness,
            "retainReplicas": self.retain_replicas,
        }
        if kind == "Namespace" and self.rules and not rules:
            del fields["overrides"]  # They may be those of others who share the namespace.
        return {k: msgspec.to_builtins(v or None) for k, v in fields.items() if v is not UNSET}


def _one_per_cluster(rules: list[OverrideRule]) -> list[Override]:
    overrides: list[Override] = []
    for rule in rules:
        name, operations = rule.cluster_name, rule.cluster_overrides
        earlier = next((o for o in overrides if name and o.cluster_name == name), None)
        if earlier is None:
            overrides.append(Override(name, rule.cluster_selector, operations, rule.merge))
        elif earlier.merge and rule.merge:
            raise PlanError(f"two overrides merge into it in {name}; make them one")
        else:
            earlier.merge = earlier.merge or rule.merge
            earlier.cluster_overrides = (earlier.cluster_overrides or []) + (operations or [])
    return overrides


def parse_selector(text: str) -> Selector:
    """kubectl's syntax: `a=b,c!=d,e in (f,g),h notin (i),j,!k`."""
    labels: dict[str, str] = {}
    requirements = []
    position = 0
    while not position or position < len(text):
        if not (term := _TERM.match(text, position)):
            raise UserError(f"{text!r} is not a selector; write one like 'region=eu,tier in (a,b)'")
        position, key = term.end(), term["key"]
        if term["absent"]:
            requirements.append(Requirement(term["absent"], "DoesNotExist"))
        elif term["set"]:
            values = [value.strip() for value in term["values"].split(",")]
            requirements.append(Requirement(key, "In" if term["set"] == "in" else "NotIn", values))
        elif not term["sign"]:
            requirements.append(Requirement(key, "Exists"))
        elif term["sign"] == "!=" or key in labels:
            operator = "NotIn" if term["sign"] == "!=" else "In"
            requirements.append(Requirement(key, operator, [term["value"]]))
        else:
            labels[key] = term["value"]
    return Selector(labels or None, requirements or None)
