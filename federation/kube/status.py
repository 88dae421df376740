"""Replaces an object's status."""

import msgspec

from federation.kube.client import METADATA, Client
from federation.objects import Json, Metadata, Object, ResourceType


async def write_status(client: Client, type_: ResourceType, seen: Metadata, status: object) -> str:
    """Returns the new resourceVersion. Raises ApiError 409 if the object is no longer as seen."""
    patch: list[Json] = [
        {"op": "add", "path": "/metadata/resourceVersion", "value": seen.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]
    key = seen.namespace, seen.name
    answer = await client.patch(type_, key, patch, "status", accept=METADATA)
    return msgspec.json.decode(answer, type=Object).metadata.resource_version
