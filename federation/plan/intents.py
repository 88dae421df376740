"""What should happen to one copy. A member's worker is given these, and never the spec."""

import msgspec

from federation.api import markers
from federation.api.federated import Cause, State
from federation.objects import Json, Key, ResourceType


class Body(msgspec.Struct, frozen=True):
    """A rendered copy, encoded once for every member that gets the same."""

    type: ResourceType
    key: Key
    labels: Json
    annotations: Json
    rest: bytes
    """The JSON object of everything but metadata."""
    hash: str
    sets_replicas: bool = False
    scaled_to_zero: bool = False
    initial_replicas: int | None = None
    """A count that is sent only to create the copy."""
    runs_once: str = ""
    """For a Job that deletes itself when finished, a digest of its pod template."""

    def __hash__(self) -> int:
        return hash(self.hash)


class Write(msgspec.Struct, frozen=True):
    body: Body
    stamp: markers.Stamp
    adopt: bool = True
    recreate: bool = False
    paused: bool = False
    """Only say whether the copy is right."""

    def encode(self, preconditions: dict[str, str], creating: bool = False) -> bytes:
        body = self.body
        namespace, name = body.key
        metadata: Json = {
            "name": name,
            "labels": body.labels,
            "annotations": {**body.annotations, markers.STAMP: self.stamp.encode()},
            **preconditions,
        }
        if namespace:
            metadata["namespace"] = namespace
        rest = body.rest
        if creating and body.initial_replicas is not None:
            fields = msgspec.json.decode(rest)
            fields["spec"]["replicas"] = body.initial_replicas
            rest = msgspec.json.encode(fields)
        return b'{"metadata":%b,%b' % (msgspec.json.encode(metadata), rest[1:])

    def document(self, creating: bool = False) -> Json:
        document: Json = msgspec.json.decode(self.encode({}, creating))
        return document


class Remove(msgspec.Struct, frozen=True):
    options: Json
    """DeleteOptions, to which our preconditions are added."""
    cause: Cause


class Release(msgspec.Struct, frozen=True):
    pass


class Hold(msgspec.Struct, frozen=True):
    state: State
    message: str = ""


Intent = Write | Remove | Release | Hold
