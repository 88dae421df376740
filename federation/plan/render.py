"""From a template to the copy that one member should have."""

from collections.abc import Callable

import msgspec

from federation.api import markers
from federation.api.federated import Spec, State
from federation.objects import Json, Key, Resource
from federation.plan.digest import digest
from federation.plan.errors import PlanError
from federation.plan.intents import Body, Hold
from federation.plan.merge import Schema
from federation.plan.overrides import Overrides, substitute
from federation.plan.placement import Site
from federation.plan.tidy import tidy

SchemaSource = Callable[[str, Resource], Schema | Hold]
"""A type's schema in the named member, or why it is not at hand."""

# A member's own tools write these; an exported template must not fight them.
_NOT_OURS = {
    markers.LAST_APPLIED,
    markers.STAMP,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
}
# What an exported object may have there. It is not sent, so no member could report a typing error.
_METADATA_FIELDS = {
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers"),
    *("ownerReferences", "uid", "resourceVersion", "generation", "managedFields", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "clusterName"),
}
_canonical = msgspec.json.Encoder(order="sorted").encode


class _NoSchema(Exception):
    def __init__(self, hold: Hold) -> None:
        self.hold = hold


class Renderer:
    """Renders one resource for any member, doing shared work once."""

    def __init__(
        self,
        spec: Spec,
        target: Resource,
        key: Key,
        uid: str,
        schemas: SchemaSource,
        shard: int | None = None,
    ) -> None:
        self._spec = spec
        self._target = target
        self._key = key
        self._salt = uid.encode()
        self._schemas = schemas
        self._shard = shard
        self._shared: dict[tuple[int, ...], Body | Hold] = {}
        self._overrides: Overrides | Hold
        try:
            self._overrides = Overrides(spec.overrides or [])
        except PlanError as error:
            self._overrides = Hold(State.APPLY_OVERRIDES_FAILED, str(error))

    def render(self, site: Site) -> Body | Hold:
        overrides = self._overrides
        if isinstance(overrides, Hold):
            return overrides
        chosen = overrides.chosen_for(site)
        if self._spec.substitute or overrides.merges(chosen):
            return self._render(overrides, chosen, site)
        if chosen not in self._shared:
            self._shared[chosen] = self._render(overrides, chosen, site)
        return self._shared[chosen]

    def _render(self, overrides: Overrides, chosen: tuple[int, ...], site: Site) -> Body | Hold:
        def schema(body: Json) -> Schema:
            found = self._schemas(site.lane, self._resource(body))
            if isinstance(found, Hold):
                raise _NoSchema(found)
            return found

        failure = State.COMPUTE_RESOURCE_FAILED
        try:
            body = self._base()
            failure = State.APPLY_OVERRIDES_FAILED
            body = overrides.apply(body, chosen, schema)
            if self._spec.substitute:
                body = substitute(body, site)
            failure = State.COMPUTE_RESOURCE_FAILED
            return self._seal(tidy(body, self._target))
        except PlanError as error:
            return Hold(failure, str(error))
        except _NoSchema as missing:
            return missing.hold

    def _base(self) -> Json:
        """Overrides may add to labels and annotations that the template leaves out."""
        template = self._spec.template or {}
        metadata = _map(template, "metadata")
        present = {name: _map(metadata, name) for name in ("labels", "annotations")}
        return {**template, "metadata": {**metadata, **present}}

    def _resource(self, body: Json) -> Resource:
        api_version = str(body.get("apiVersion") or self._target.api_version)
        group, _, version = api_version.rpartition("/")
        if group != self._target.group or not version.replace("-", "").isalnum():
            raise PlanError(f"apiVersion is not a version of {self._target.name}; correct it")
        return self._target.at(version)

    def _seal(self, body: Json) -> Body:
        """Identity and markers are set last, so that nothing a user wrote can change them."""
        resource = self._resource(body)
        metadata = _map(body, "metadata")
        if unknown := sorted(metadata.keys() - _METADATA_FIELDS):
            raise PlanError(f"metadata has no field {unknown[0]!r}; correct or remove it")
        body.pop("metadata", None)
        body.update(apiVersion=resource.api_version, kind=resource.kind)
        labels = {**_map(metadata, "labels"), markers.MANAGED: "true"}
        labels.pop(markers.KUBEFED_MANAGED, None)
        labels.pop(markers.SHARD, None)
        if self._shard is not None:
            labels[markers.SHARD] = str(self._shard)
        annotations = {
            name: value
            for name, value in _map(metadata, "annotations").items()
            if name not in _NOT_OURS
        }
        spec = body["spec"] if isinstance(body.get("spec"), dict) else {}
        initial_replicas = spec.pop("replicas", None) if self._spec.retain_replicas else None
        self_deleting = resource.name == "jobs.batch" and "ttlSecondsAfterFinished" in spec
        rest = _canonical(body)
        return Body(
            resource,
            self._key,
            labels,
            annotations,
            rest,
            # Salted, so that equal Secrets do not have equal stamps.
            digest(self._salt, rest, _canonical([labels, annotations])),
            sets_replicas="replicas" in spec,
            initial_replicas=initial_replicas,
            runs_once=digest(self._salt, _canonical(spec.get("template"))) if self_deleting else "",
        )


def _map(holder: Json, name: str) -> Json:
    value = holder.get(name) or {}
    if not isinstance(value, dict):
        raise PlanError(f"the template's {name} must be a map")
    return value
