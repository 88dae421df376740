"""Which types a cluster serves."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import msgspec

from federation.kube.client import Client
from federation.kube.errors import InvalidResponse
from federation.objects import Object, ResourceType, Wire

_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")  # Kubernetes 1.29 has only the beta.
)


class _Kind(Wire):
    kind: str = ""


class _Subresource(Wire):
    subresource: str


class _Resource(Wire):
    resource: str
    scope: str = ""
    response_kind: _Kind | None = None
    singular_resource: str = ""
    short_names: list[str] = []
    categories: list[str] = []
    verbs: list[str] | None = None
    subresources: list[_Subresource] = []


class _Version(Wire):
    version: str
    resources: list[_Resource] = []
    freshness: str = ""


class _Group(Object):
    versions: list[_Version] = []


class _Groups(Wire):
    # Required, or any other JSON would read as a cluster with no types, and so with no copies.
    kind: Literal["APIGroupDiscoveryList"]
    items: list[_Group] | None = None


@dataclass
class ServedType:
    type: ResourceType
    """At the version that the server prefers."""
    versions: list[str]
    singular: str
    short_names: list[str]
    categories: list[str]
    verbs: list[str]
    has_status: bool = False
    """Whether any of its versions has a status subresource."""


@dataclass
class Discovery:
    types: dict[str, ServedType]
    """By `plural.group`."""
    broken: set[str]
    """Groups whose aggregated server does not answer. What they serve is unknown."""


async def discover(client: Client) -> Discovery:
    found = Discovery({}, set())
    documents = await asyncio.gather(
        *(client.request("GET", root, accept=_ACCEPT) for root in ("/api", "/apis")),
        return_exceptions=True,  # Otherwise a failure would leave the other request running.
    )
    for document in documents:
        if isinstance(document, BaseException):
            raise document
        try:
            groups = msgspec.json.decode(document, type=_Groups)
        except msgspec.DecodeError:
            raise InvalidResponse(client.endpoint.server) from None
        for group in groups.items or ():
            for version in group.versions:
                _add(found, group.metadata.name, version)
    return found


def _add(found: Discovery, group: str, version: _Version) -> None:
    if version.freshness == "Stale":
        found.broken.add(group)
    for entry in version.resources:
        if not (entry.response_kind and entry.response_kind.kind):
            continue
        namespaced = entry.scope == "Namespaced"
        type_ = ResourceType(
            group, version.version, entry.resource, entry.response_kind.kind, namespaced
        )
        served = ServedType(
            type_,
            [],
            entry.singular_resource,
            entry.short_names,
            entry.categories,
            entry.verbs or [],
        )
        served = found.types.setdefault(type_.name, served)
        served.versions.append(version.version)
        served.has_status |= any(each.subresource == "status" for each in entry.subresources)
