"""How a resource's name relates to its copy's, and which namespaces are off limits."""

from typing import NamedTuple

from federation.objects import NAMESPACES, Key, ResourceType


class CopyId(NamedTuple):
    """Names one object in a member."""

    type: str
    """`plural.group`"""
    key: Key

    @property
    def namespace(self) -> str:
        """A Namespace counts as being in itself."""
        return self.key[1] if self.type == NAMESPACES.plural else self.key[0]

    @property
    def resource_key(self) -> Key:
        """The key of the federated resource that stands for this object."""
        return self.namespace, self.key[1]


def copy_key(key: Key, target: ResourceType) -> Key:
    return key if target.namespaced else ("", key[1])


def is_namespace(target: ResourceType) -> bool:
    return target.plural == NAMESPACES.plural and not target.group


def is_reserved(namespace: str, system_namespace: str) -> bool:
    return namespace in ("default", system_namespace) or namespace.startswith("kube-")
