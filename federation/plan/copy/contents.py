"""Whether deleting a Namespace or CRD would take anything else with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from federation.objects import CRDS, NAMESPACES, Metadata, ResourceType

CONTAINER_TYPES = NAMESPACES.name, CRDS.name
_IN_EVERY_NAMESPACE = {("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")}


@dataclass(frozen=True)
class Content:
    type: str
    """`plural.group`"""
    name: str
    going: bool = False
    """A copy of ours that is on its way out."""
    managed: bool = False
    """Has our label, which a Service also gives to its Endpoints."""
    stamped: bool = False
    dependant: bool = False
    """It has owners, and all of them would be among the contents."""


@dataclass(frozen=True)
class Remaining:
    stays: Content | None = None
    leaving: Content | None = None
    """With neither, the container is empty."""


def is_container(target: ResourceType) -> bool:
    return target.name in CONTAINER_TYPES


def was_deleted_with(deleted: Metadata, container: Metadata) -> bool:
    """Whether an object's deletion is that of its Namespace or CRD, rather than its own.

    Forcing a stuck container away leaves its contents in storage, marked as deleted, and they
    reappear when it is created again. The timestamps are all UTC, so they compare as text.
    """
    born, died = deleted.creation_timestamp or "", deleted.deletion_timestamp or ""
    since = container.creation_timestamp or ""
    return container.deletion_timestamp is not None or (born < since and died <= since)


def remaining_in(contents: Sequence[Content]) -> Remaining:
    contents = [
        content
        for content in contents
        if (content.managed and content.stamped)
        or (content.type, content.name) not in _IN_EVERY_NAMESPACE
    ]
    # A dependant stays only if some owner does, and that owner is here too.
    for content in contents:
        if not content.going and not _follows_another(content):
            return Remaining(stays=content)
    return Remaining(leaving=max(contents, key=lambda content: content.going, default=None))


def _follows_another(content: Content) -> bool:
    if content.managed and content.stamped:
        return False
    return content.dependant or (content.managed and content.type == "endpoints")
