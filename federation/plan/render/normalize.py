"""Rewrites a manifest so that server-side apply accepts it and later applies can maintain it."""

import base64
from collections.abc import Iterator
from typing import Any

from federation.objects import Json, ResourceType, depth_of
from federation.plan.errors import PlanError
from federation.plan.render.pods import normalize_pod
from federation.plan.render.work_limit import WorkLimit

DEEPEST = 100
# In these maps of built-in kinds, a key without a value means the empty string.
_STRING_MAPS = {"data", "stringData", "binaryData", "nodeSelector"}

# Exports and charts leave these empty for the member to fill. If applied empty, we would own them.
_FILLED_BY_MEMBER = {
    "Service": [
        "spec.clusterIP",
        "spec.clusterIPs",
        "spec.healthCheckNodePort",
        "spec.ports.nodePort",
    ],
    "PersistentVolumeClaim": ["spec.volumeName"],
    "ServiceAccount": ["secrets", "imagePullSecrets"],
    "MutatingWebhookConfiguration": ["webhooks.clientConfig.caBundle"],
    "ValidatingWebhookConfiguration": ["webhooks.clientConfig.caBundle"],
    "CustomResourceDefinition": ["spec.conversion.webhook.clientConfig.caBundle"],
    "APIService": ["spec.caBundle"],
}
_ENCODED_NEWLINE = "Cg=="


def check_depth(value: Any) -> None:
    if depth_of(value) > DEEPEST + 1:
        raise PlanError(f"the spec nests deeper than {DEEPEST} levels; flatten it")


def normalize(body: Json, target: ResourceType, work: WorkLimit) -> Json:
    """Returns a new object; `body` is not changed."""
    result: Json = _sanitize(body, not target.custom, work)
    result.pop("status", None)
    if target.custom:
        return result
    for path in _FILLED_BY_MEMBER.get(target.kind, ()):
        *parents, name = path.split(".")
        for parent in _objects_at(result, parents):
            if not parent.get(name) or parent[name] == _ENCODED_NEWLINE:
                parent.pop(name, None)
    if target.kind == "Secret":
        _fold_string_data(result)
    elif target.kind == "ClusterRole" and result.get("aggregationRule"):
        result.pop("rules", None)
    return result


def _sanitize(value: Json | list[Any], built_in: bool, work: WorkLimit) -> Any:
    """Copies a value without its null fields, which an apply would either refuse or make ours."""
    if isinstance(value, list):
        return [_sanitize(v, built_in, work) if isinstance(v, (dict, list)) else v for v in value]
    result: Json = {}
    for key, inner in value.items():
        if built_in and key in _STRING_MAPS and isinstance(inner, dict):
            result[key] = {name: "" if text is None else text for name, text in inner.items()}
        elif isinstance(inner, (dict, list)):
            result[key] = _sanitize(inner, built_in, work)
        elif inner is not None:
            result[key] = inner
    # Pod specs turn up at any depth, in custom resources too.
    if isinstance(result.get("containers"), list):
        normalize_pod(result, built_in, work)
    return result


def _objects_at(value: Any, path: list[str]) -> Iterator[Json]:
    """The objects at a path, looking through lists."""
    if isinstance(value, list):
        for inner in value:
            yield from _objects_at(inner, path)
    elif isinstance(value, dict):
        yield from _objects_at(value.get(path[0]), path[1:]) if path else [value]


def _fold_string_data(secret: Json) -> None:
    """Moves `stringData` to `data`, or a key dropped from the template would stay in the copy."""
    text, data = secret.pop("stringData", {}), secret.get("data", {})
    if not (isinstance(text, dict) and isinstance(data, dict)):
        raise PlanError("data and stringData must be maps")
    for key, value in text.items():
        if not isinstance(value, str):
            raise PlanError(f"stringData.{key} is not a string; quote it")
        secret["data"] = data
        data[key] = base64.b64encode(value.encode()).decode()
