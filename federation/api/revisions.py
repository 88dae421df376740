"""How a revision of a staged rollout is stored. The format is kept across releases."""

import zlib
from dataclasses import dataclass

import msgspec
from msgspec import Raw

from federation.api.cluster import Secret
from federation.api.federated import Federated, Spec
from federation.api.markers import REVISION_OF, REVISION_SECRET_TYPE
from federation.objects import Json, Key, ResourceType, Wire

_LARGEST_CONTENT = 8 * 2**20


class _Header(Wire):
    type: ResourceType
    key: Key
    uid: str
    number: int


@dataclass(frozen=True, repr=False)
class StoredRevision:
    key: Key
    uid: str
    numeric_version: int
    """The Secret's resourceVersion."""
    owner_type: ResourceType
    owner_key: Key
    owner_uid: str
    number: int
    content: bytes
    """A Spec as JSON, without placement and rollout."""


def revision_name(owner_uid: str, number: int) -> str:
    return f"revision-{owner_uid}-{number}"


def revision_secret(type_: ResourceType, owner: Federated, number: int, content: bytes) -> Json:
    uid = owner.metadata.uid
    header = msgspec.json.encode(_Header(type_, owner.key, uid, number))
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": revision_name(uid, number), "labels": {REVISION_OF: uid}},
        "type": REVISION_SECRET_TYPE,
        "data": {"header": header, "content": zlib.compress(content)},
    }


def read_revision(raw: Raw | bytes) -> StoredRevision:
    """Raises msgspec.ValidationError if the Secret is damaged."""
    secret = msgspec.json.decode(raw, type=Secret)
    try:
        header = msgspec.json.decode(secret.data["header"], type=_Header)
        content = zlib.decompressobj().decompress(secret.data["content"], _LARGEST_CONTENT)
        msgspec.json.decode(content, type=Spec)
    except (KeyError, zlib.error, msgspec.DecodeError):
        raise msgspec.ValidationError("not a stored revision") from None
    owner = header.type, header.key, header.uid
    return StoredRevision(
        secret.key, secret.metadata.uid, secret.numeric_version, *owner, header.number, content
    )
