"""Converts one object to the form that the host stores."""

from collections.abc import Collection

from federation.api import markers
from federation.api.defaults import DEFAULT_TYPES
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.objects import NAMESPACES, Json
from federation.plan.errors import PlanError
from federation.plan.render.normalize import check_depth
from federation.plan.wrap import charts
from federation.plan.wrap.dns_names import is_name
from federation.plan.wrap.policy import Policy
from federation.plan.wrap.portable import group_of, map_at, template_of
from federation.plan.wrap.registry import TypeRegistry

RESOURCE_MARKS = (
    markers.ADOPT,
    markers.DELETE_OPTION,
    markers.ORPHAN,
    markers.PAUSED,
    markers.PROTECTED,
    markers.RECREATE,
)


def wrap(
    body: Json,
    namespace: str,
    config: TypeConfig,
    policy: Policy,
    scaled: Collection[tuple[str, str, str]],
) -> Json:
    """`scaled` has the namespace, kind and name of each object that an autoscaler drives."""
    target, federated = config.target, config.federated
    kind, name = body["kind"], charts.storable_name(body)
    if not is_name(name):
        raise PlanError("a federated resource needs a name of a-z, 0-9, - and .; rename it")
    if target.name == NAMESPACES.name:
        namespace = name
    elif not target.namespaced:
        namespace = ""
    if namespace and ("." in namespace or not is_name(namespace)):
        raise PlanError(f"{namespace!r} is not the name of a namespace; use a-z, 0-9 and -")

    template = template_of(body)
    if target in DEFAULT_TYPES and body["apiVersion"] == target.api_version:
        del template["apiVersion"]
    marks = map_at(template, "metadata", "annotations")
    lifted = {
        k: v for k, v in map_at(body, "metadata", "annotations").items() if k in RESOURCE_MARKS
    }
    for key in lifted:
        del marks[key]
    spec = {"template": template} | policy.spec_for(kind, namespace, body["metadata"]["name"])
    if (namespace, kind, name) in scaled:
        spec["retainReplicas"] = True
    check_depth(spec)
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": map_at(template, "metadata", "labels"),
        "annotations": charts.lifecycle_annotations(body) | lifted | policy.annotations,
    }
    return {
        "apiVersion": federated.api_version,
        "kind": federated.kind,
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": spec,
    }


def pass_through(body: Json, namespace: str, registry: TypeRegistry) -> Json:
    """One of Federation's own objects, in its namespace and without what a server has added."""
    authored = ("name", "namespace", "labels", "annotations")
    metadata = {name: value for name in authored if (value := body["metadata"].get(name))}
    type_ = registry.type_of(body)
    if type_ and not type_.namespaced:
        metadata.pop("namespace", None)
    elif group_of(body) == TYPE_CONFIGS.group:
        metadata.setdefault("namespace", registry.system_namespace)
    elif body["kind"] == "FederatedNamespace":
        metadata.setdefault("namespace", metadata["name"])
    elif type_ and namespace:
        metadata["namespace"] = namespace
    return {name: v for name, v in body.items() if name != "status"} | {"metadata": metadata}
