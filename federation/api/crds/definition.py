"""The frame that all our CRDs share."""

from collections.abc import Sequence
from copy import deepcopy

from federation.api.crds.schema import schema_of
from federation.objects import CRDS, Json, ResourceType

STATUS: Json = {"status": {}}


def column(name: str, path: str, type: str = "string", wide: bool = False) -> Json:
    return {"name": name, "type": type, "jsonPath": path} | ({"priority": 1} if wide else {})


def condition(type: str, field: str) -> str:
    return f".status.conditions[?(@.type=='{type}')].{field}"


AGE = column("Age", ".metadata.creationTimestamp", "date")


def definition(
    type_: ResourceType,
    struct: type,
    description: str,
    *,
    short_names: Sequence[str] = (),
    categories: Sequence[str] = (),
    columns: Sequence[Json] = (),
    subresources: Json | None = None,
) -> Json:
    schema: Json = {"description": description} | schema_of(struct)
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        **schema["properties"],
    }
    names = {
        "kind": type_.kind,
        "listKind": f"{type_.kind}List",
        "plural": type_.plural,
        "singular": type_.kind.lower(),
        "shortNames": list(short_names),
        "categories": list(categories),
    }
    version = {
        "name": type_.version,
        "served": True,
        "storage": True,
        "subresources": subresources,
        "additionalPrinterColumns": list(columns),
        "schema": {"openAPIV3Schema": schema},
    }
    spec = {
        "group": type_.group,
        "scope": "Namespaced" if type_.namespaced else "Cluster",
        "names": _filled(names),
        "versions": [_filled(version)],
    }
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": type_.name},
        "spec": deepcopy(spec),  # Callers may edit it, and parts of it are shared constants.
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
