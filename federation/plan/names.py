"""How a resource's name relates to its copy's, and which namespaces are off limits."""

from federation.objects import NAMESPACES, Key, ResourceType


def copy_key(key: Key, target: ResourceType) -> Key:
    return key if target.namespaced else ("", key[1])


def resource_key(key: Key, target: ResourceType) -> Key:
    return (key[1], key[1]) if is_namespace(target) else key


def is_namespace(target: ResourceType) -> bool:
    return target.plural == NAMESPACES.plural and not target.group


def is_reserved(namespace: str, system_namespace: str) -> bool:
    return namespace in ("default", system_namespace) or namespace.startswith("kube-")
