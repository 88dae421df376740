"""The Kubernetes object types and JSON helpers that every layer shares."""

import functools
import re
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from federation.errors import UserError

Json = dict[str, Any]
Key = tuple[str, str]
"""Namespace and name. The namespace of a cluster-scoped object is empty."""

T = TypeVar("T")
_CONTAINERS = dict, list


def levels(value: object) -> Iterator[list[Any]]:
    """The maps and lists of a JSON value, one level of nesting at a time."""
    level: list[Any] = [value] if isinstance(value, _CONTAINERS) else []
    while level:
        yield level
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, _CONTAINERS)
        ]


def depth_of(value: object) -> int:
    return sum(1 for _ in levels(value))


def clone(value: T) -> T:
    """A deep copy of a JSON value, many times quicker than `copy.deepcopy`."""
    copied: T = msgspec.json.decode(msgspec.json.encode(value))
    return copied


def escape_in_json(text: str, characters: re.Pattern[str]) -> str:
    """Replaces these characters with JSON escapes, in one pass per distinct character found."""
    position = 0
    while found := characters.search(text, position):
        text, position = text.replace(found[0], f"\\u{ord(found[0]):04x}"), found.start()
    return text


class Wire(msgspec.Struct, rename="camel", omit_defaults=True):
    """A JSON object with an API server's camelCase field names. Undeclared fields are ignored."""


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []


class Object(Wire):
    metadata: Metadata

    @property
    def key(self) -> Key:
        return self.metadata.namespace, self.metadata.name

    @property
    def numeric_version(self) -> int:
        return numeric_version(self.metadata.resource_version)


def numeric_version(resource_version: str) -> int:
    """For comparing resourceVersions within one type. Zero if the version is not a number."""
    return int(resource_version) if resource_version.isdecimal() else 0


_BUILT_IN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    )
}


class ResourceType(msgspec.Struct, frozen=True):
    """A type that an API server may serve, such as apps/v1 Deployments."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def name(self) -> str:
        """The name of its CRD or type config, such as `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def custom(self) -> bool:
        """Whether a CRD may define it. Kubernetes' oldest groups have no dot."""
        return "." in self.group and self.group not in _BUILT_IN_GROUPS

    def at(self, version: str) -> "ResourceType":
        return self if version == self.version else msgspec.structs.replace(self, version=version)

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        segments = ["apis", self.group, self.version] if self.group else ["api", self.version]
        if namespace and self.namespaced:
            segments += ["namespaces", namespace]
        segments += [self.plural, name, subresource]
        return "".join(map(_segment, filter(None, segments)))


@functools.lru_cache(maxsize=1024)
def _segment(text: str) -> str:
    if text in (".", "..") or "/" in text:
        raise UserError(f"{text!r} is not a valid Kubernetes name")
    return "/" + quote(text, safe="")


CONFIG_MAPS = ResourceType("", "v1", "configmaps", "ConfigMap")
CRDS = ResourceType(
    "apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False
)
EVENTS = ResourceType("", "v1", "events", "Event")
NAMESPACES = ResourceType("", "v1", "namespaces", "Namespace", False)
SECRETS = ResourceType("", "v1", "secrets", "Secret")
