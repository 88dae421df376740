"""Reads types back from CRDs."""

from typing import Literal

import msgspec

from federation.api.config import Switch
from federation.api.typeconfig import TypeConfig, TypeConfigSpec, TypeRef
from federation.objects import NAMESPACES, Json, Metadata, ResourceType, Wire


class _Names(Wire):
    kind: str
    plural: str


class _Version(Wire):
    name: str
    served: bool = True
    storage: bool = False


class _CrdSpec(Wire):
    group: str
    names: _Names
    scope: Literal["Namespaced", "Cluster"]
    versions: list[_Version]


def type_of_crd(crd: Json) -> ResourceType:
    """The type that a CRD defines, at a served version: the storage version if that is served.

    Raises msgspec.ValidationError for a malformed spec, and ValueError for one without versions.
    """
    spec = msgspec.convert(crd.get("spec"), _CrdSpec)
    version = max(spec.versions, key=lambda version: (version.served, version.storage))
    namespaced = spec.scope == "Namespaced"
    return ResourceType(spec.group, version.name, spec.names.plural, spec.names.kind, namespaced)


def implied_type_config(
    federated: ResourceType, target_name: str = "", propagation: Switch = "Disabled"
) -> TypeConfig:
    """A substitute, without a uid, for a type config that is gone or cannot be read.

    The target's version is unknown, and so is its group unless `target_name` gives it.
    """
    name = target_name or federated.plural.removeprefix("federated")
    plural, _, group = name.partition(".")
    namespaced = federated.namespaced and name != NAMESPACES.name
    target = ResourceType(group, "v1", plural, federated.kind.removeprefix("Federated"), namespaced)
    spec = TypeConfigSpec(TypeRef.to(target), TypeRef.to(federated), propagation)
    return TypeConfig(Metadata(name), spec)
