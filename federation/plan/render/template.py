"""Renders a template into the copy that each member should have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from federation.api import markers
from federation.api.federated import Spec, State
from federation.objects import Json, Key, ResourceType
from federation.plan.digest import digest
from federation.plan.errors import PlanError
from federation.plan.intents import Body, Hold
from federation.plan.placement.selection import ClusterInfo
from federation.plan.render.merge import Schema
from federation.plan.render.normalize import normalize
from federation.plan.render.overrides import Overrides, Values, substitute, values_for, variables_in
from federation.plan.render.work_limit import TooMuchWork, WorkLimit, steps_for
from federation.plan.truncate import truncate

SchemaSource = Callable[[str, ResourceType], Schema | Hold]
"""Returns a type's schema in the named member, or a hold that says why it is unavailable."""
OutageSource = Callable[[str], Hold | None]
"""Why the named member cannot be written to now, if it cannot."""

LARGEST_COPY = 3 * 2**20
"""An API server takes no larger request."""
# The fixed cost of a rendering: adding markers, hashing it and handing it to its members.
_STEPS_PER_RENDERING = 50

# Tools in the member write these. A template made from an export must not overwrite them.
_DROPPED_ANNOTATIONS = {
    markers.LAST_APPLIED,
    markers.STAMP,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
}
# The valid fields of metadata. Most are never sent, so no member would report a misspelled one.
_METADATA_FIELDS = {
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers"),
    *("ownerReferences", "uid", "resourceVersion", "generation", "managedFields", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "clusterName"),
}
_canonical = msgspec.json.Encoder(order="sorted").encode


class _NoSchema(Exception):
    def __init__(self, hold: Hold) -> None:
        self.hold = hold


class _Variant(NamedTuple):
    """Everything that a member's copy depends on, except the member's schemas."""

    chosen: tuple[int, ...]
    values: Values


class _Rendering(NamedTuple):
    schemas: dict[ResourceType, Schema | Hold]
    """The schemas that were used. The result is valid for any member that has the same ones."""
    result: Body | Hold


@dataclass(eq=False, repr=False)
class Renderer:
    """Renders one resource for any member, doing shared work once."""

    spec: Spec
    target: ResourceType
    key: Key
    uid: str
    schemas: SchemaSource
    shard: int | None = None
    work: WorkLimit = field(default_factory=WorkLimit)

    def __post_init__(self) -> None:
        self._salt = self.uid.encode()
        self._variables = variables_in(self.spec)
        self._template_steps = _STEPS_PER_RENDERING + steps_for(self.spec.template)
        self._renderings: dict[_Variant, list[_Rendering]] = {}
        try:
            self._overrides: Overrides | Hold = Overrides(self.spec.overrides or [])
        except PlanError as error:
            self._overrides = _hold(State.APPLY_OVERRIDES_FAILED, error)

    def render_all(
        self, clusters: Sequence[ClusterInfo], outage: OutageSource = lambda _: None
    ) -> list[Body | Hold]:
        """One result per cluster. If the work limit is exceeded, every cluster gets a hold."""
        overrides = self._overrides
        if isinstance(overrides, Hold):
            return [overrides] * len(clusters)
        try:
            self.work.spend(overrides.steps_to_choose(len(clusters)))
            variants = [self._variant(overrides, cluster, outage) for cluster in clusters]
            distinct = {variant for variant in variants if isinstance(variant, _Variant)}
            self.work.check(sum(self._steps(overrides, variant) for variant in distinct))
            return [
                variant if isinstance(variant, Hold) else self._cached(overrides, variant, cluster)
                for cluster, variant in zip(clusters, variants, strict=True)
            ]
        except TooMuchWork as error:
            return [_hold(State.COMPUTE_RESOURCE_FAILED, error)] * len(clusters)

    def _variant(
        self, overrides: Overrides, cluster: ClusterInfo, outage: OutageSource
    ) -> _Variant | Hold:
        """A member that is down gets a hold, unless it can share the unmodified template."""
        chosen = overrides.chosen_for(cluster)
        if (chosen or self._variables) and (hold := outage(cluster.served_as)):
            return hold
        return _Variant(chosen, values_for(cluster, self._variables))

    def _steps(self, overrides: Overrides, variant: _Variant) -> int:
        return self._template_steps + overrides.steps(variant.chosen)

    def _cached(self, overrides: Overrides, variant: _Variant, cluster: ClusterInfo) -> Body | Hold:
        renderings = self._renderings.setdefault(variant, [])
        for schemas, result in renderings:
            if all(self.schemas(cluster.served_as, type_) == schemas[type_] for type_ in schemas):
                return result
        self.work.spend(self._steps(overrides, variant))
        renderings.append(self._render(overrides, variant, cluster))
        return renderings[-1].result

    def _render(self, overrides: Overrides, variant: _Variant, cluster: ClusterInfo) -> _Rendering:
        used: dict[ResourceType, Schema | Hold] = {}

        def schema(body: Json) -> Schema:
            type_ = self._type_of(body)
            found = used[type_] = used.get(type_) or self.schemas(cluster.served_as, type_)
            if isinstance(found, Hold):
                raise _NoSchema(found)
            return found

        failure = State.COMPUTE_RESOURCE_FAILED
        try:
            body = self._base()
            failure = State.APPLY_OVERRIDES_FAILED
            body = overrides.apply(body, variant.chosen, schema, self.work)
            if self._variables:
                body = substitute(body, variant.values, self.work)
            failure = State.COMPUTE_RESOURCE_FAILED
            return _Rendering(used, self._to_body(normalize(body, self.target, self.work)))
        except PlanError as error:
            return _Rendering(used, _hold(failure, error))
        except _NoSchema as missing:
            return _Rendering(used, missing.hold)

    def _base(self) -> Json:
        """The template, always with `labels` and `annotations`, so overrides can add to them."""
        template = self.spec.template or {}
        metadata = _map(template, "metadata")
        present = {name: _map(metadata, name) for name in ("labels", "annotations")}
        return {**template, "metadata": {**metadata, **present}}

    def _type_of(self, body: Json) -> ResourceType:
        api_version = self.work.spend_on(str(body.get("apiVersion") or self.target.api_version))
        group, _, version = api_version.rpartition("/")
        if group != self.target.group or not version.replace("-", "").isalnum():
            raise PlanError(f"apiVersion is not a version of {self.target.name}; correct it")
        return self.target.at(version)

    def _to_body(self, body: Json) -> Body:
        """Identity and markers are set last, so that nothing a user wrote can change them."""
        type_ = self._type_of(body)
        metadata = _map(body, "metadata")
        if unknown := sorted(metadata.keys() - _METADATA_FIELDS):
            raise PlanError(f"metadata has no field {unknown[0]!r}; correct or remove it")
        body.pop("metadata", None)
        body.update(apiVersion=type_.api_version, kind=type_.kind)
        labels = {**_map(metadata, "labels"), markers.MANAGED: "true"}
        labels.pop(markers.KUBEFED_MANAGED, None)
        labels.pop(markers.SHARD, None)
        if self.shard is not None:
            labels[markers.SHARD] = str(self.shard)
        annotations = {
            name: value
            for name, value in _map(metadata, "annotations").items()
            if name not in _DROPPED_ANNOTATIONS
        }
        spec = body["spec"] if isinstance(body.get("spec"), dict) else {}
        initial_replicas = spec.pop("replicas", None) if self.spec.retain_replicas else None
        self_deleting = type_.name == "jobs.batch" and "ttlSecondsAfterFinished" in spec
        rest, markings = _canonical(body), _canonical([labels, annotations])
        if len(rest) + len(markings) > LARGEST_COPY:
            raise PlanError("the copy would be larger than 3 MiB, which no cluster takes; split it")
        return Body(
            type_,
            self.key,
            labels,
            annotations,
            rest,
            # Salted, so that equal Secrets do not have equal stamps.
            digest(self._salt, rest, markings),
            sets_replicas="replicas" in spec,
            scaled_to_zero=spec.get("replicas") == 0,
            initial_replicas=initial_replicas,
            runs_once=digest(self._salt, _canonical(spec.get("template"))) if self_deleting else "",
        )


def _hold(state: State, error: Exception) -> Hold:
    """Truncates: an error may quote a key of any length, and status repeats it for every member."""
    return Hold(state, truncate(str(error)))


def _map(parent: Json, name: str) -> Json:
    value = parent.get(name) or {}
    if not isinstance(value, dict):
        raise PlanError(f"the template's {name} must be a map")
    return value
