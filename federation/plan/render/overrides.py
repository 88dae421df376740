"""Per-member overrides, and substitution of `${cluster...}` variables."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from federation.api.federated import Override, Spec
from federation.objects import Json, clone
from federation.plan.errors import PlanError
from federation.plan.placement.selection import ClusterInfo, matcher
from federation.plan.render.json_patch import apply_operation
from federation.plan.render.merge import Merger, Schema
from federation.plan.render.work_limit import WorkLimit, count_terms, steps_for

MOST_OVERRIDES = 1000
# Merging or patching a value takes about this many times as long as copying it.
_WEIGHT = 3
# Matching a selector against a member costs half a step, plus an eighth for each key and value.
_TERMS_PER_STEP = 8
_TERMS_PER_SELECTOR = 4
_FIXED_PATHS = {"/kind", "/metadata/name", "/metadata/namespace", "/metadata/generateName"}
_VARIABLE = re.compile(r"\$(\$?)\{(cluster\.[^{}]{0,400})\}")

Values = frozenset[tuple[str, str]]
"""Variables, each with its value in one member."""


class Overrides:
    """Raises PlanError if the list as a whole is invalid."""

    def __init__(self, overrides: list[Override]) -> None:
        if len(overrides) > MOST_OVERRIDES:
            raise PlanError(f"more than {MOST_OVERRIDES} overrides; select members by label")
        self._overrides = overrides
        self._steps = [_steps(override) for override in overrides]
        self._by_name: dict[str, int] = {}
        self._by_label = []
        self._terms = 0
        for index, override in enumerate(overrides):
            _validate(override)
            if override.cluster_selector is not None:
                self._by_label.append((index, matcher(override.cluster_selector)))
                self._terms += _TERMS_PER_SELECTOR + count_terms(override.cluster_selector)
            elif self._by_name.setdefault(override.cluster_name, index) != index:
                raise PlanError(f"cluster {override.cluster_name!r} has two overrides; join them")

    def chosen_for(self, cluster: ClusterInfo) -> tuple[int, ...]:
        """Indexes of the overrides to apply, in order. Equal results can share one rendering."""
        chosen = [index for index, matches in self._by_label if matches(cluster.labels)]
        if cluster.name in self._by_name:
            chosen.append(self._by_name[cluster.name])
        return tuple(chosen)

    def steps_to_choose(self, members: int) -> int:
        return self._terms * members // _TERMS_PER_STEP

    def steps(self, chosen: tuple[int, ...]) -> int:
        return sum(map(self._steps.__getitem__, chosen))

    def apply(
        self, body: Json, chosen: tuple[int, ...], schema: Callable[[Json], Schema], work: WorkLimit
    ) -> Json:
        """Returns `body` with the chosen overrides applied. The argument is not changed."""
        body, merger = clone(body) if chosen else body, Merger(work)
        for index in chosen:
            override = self._overrides[index]
            if override.merge:
                body = merger.merge(body, override.merge, schema(body))
            for operation in override.cluster_overrides or ():
                apply_operation(body, operation, on_enter=merger.compact)
        merger.compact_all()
        return body


def _steps(override: Override) -> int:
    steps = _WEIGHT * (1 + steps_for(override.merge))
    for operation in override.cluster_overrides or ():
        depth = operation.path.count("/")
        steps += depth + _WEIGHT * steps_for([operation.path, operation.value], depth)
    return steps


def _validate(override: Override) -> None:
    if override.cluster_name and override.cluster_selector is not None:
        raise PlanError("an override has both clusterName and clusterSelector; keep one")
    operations = override.cluster_overrides or []
    if len(operations) > MOST_OVERRIDES:
        raise PlanError(f"an override has more than {MOST_OVERRIDES} operations; use merge")
    seen = set()
    for operation in operations:
        if operation.path in _FIXED_PATHS:
            raise PlanError(f"{operation.path} cannot be overridden; remove that operation")
        if operation.path in seen:
            raise PlanError(f"an override names {operation.path} twice; keep one")
        seen.add(operation.path)


def variables_in(spec: Spec) -> frozenset[str]:
    """The variables in the spec, such as `cluster.name`. Some may never be substituted."""
    if not spec.substitute:
        return frozenset()
    text = msgspec.json.encode([spec.template, spec.overrides]).decode()
    return frozenset(variable for _, variable in _VARIABLE.findall(text))


def values_for(cluster: ClusterInfo, variables: frozenset[str]) -> Values:
    """Members with the same values can share one rendering."""
    known = {f"cluster.labels.{key}": value for key, value in cluster.labels.items()}
    known["cluster.name"] = cluster.name
    return frozenset((name, value) for name, value in known.items() if name in variables)


def substitute(body: Any, values: Values, work: WorkLimit) -> Any:
    """Fills in `${cluster.name}` and `${cluster.labels.KEY}`. `$${cluster...}` stays as text."""
    by_name = dict(values)

    def expand(found: re.Match[str]) -> str:
        return work.spend_on(_expand(found, by_name))

    def fill(value: Any) -> Any:
        if isinstance(value, str):
            return _VARIABLE.sub(expand, value) if "$" in value else value
        if isinstance(value, dict):
            return {key: fill(inner) for key, inner in value.items()}
        return list(map(fill, value)) if isinstance(value, list) else value

    return fill(body)


def _expand(found: re.Match[str], values: dict[str, str]) -> str:
    escaped, variable = found.groups()
    if escaped:
        return found[0][1:]
    if variable in values:
        return values[variable]
    label = variable.removeprefix("cluster.labels.")
    if label == variable:
        raise PlanError("unknown variable; use ${cluster.name} or ${cluster.labels.KEY}")
    raise PlanError(f"the template needs the label {label!r}; add it to this KubeFedCluster")
