"""A set of federated resources at one revision, with its writes and its expected copies."""

from dataclasses import dataclass, replace
from typing import Self

from msgspec.json import encode

from benchmarks.kinds import FEDERATED_GROUP, NAMESPACE, Key, Kind, merged
from benchmarks.server import Json, Write

HOST = "host"
EVERYWHERE: Json = {"clusterSelector": {}, "clusters": None}


@dataclass(frozen=True)
class Batch:
    kind: Kind
    keys: list[Key]
    revision: str = "1"
    replicas: dict[str, int] | None = None  # an override for each member
    placed: bool = True

    def at(self, revision: str) -> Self:
        return replace(self, revision=revision)

    def only(self, key: Key) -> Self:
        return replace(self, keys=[key])

    def copy(self, key: Key, member: str) -> Json:
        identity = {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.name,
            "metadata": {"name": key.name},
        }
        override = {"spec": {"replicas": self.replicas[member]}} if self.replicas else {}
        return merged(self.kind.template(self.revision), identity | override)

    def create_source(self, key: Key) -> Write:
        spec: Json = {
            "template": self.kind.template(self.revision),
            "placement": {"clusterSelector": {}} if self.placed else {"clusters": []},
        }
        if self.replicas:
            spec["overrides"] = [
                {
                    "clusterName": member,
                    "clusterOverrides": [{"path": "/spec/replicas", "value": n}],
                }
                for member, n in self.replicas.items()
            ]
        source = {
            "apiVersion": f"{FEDERATED_GROUP}/v1beta1",
            "kind": f"Federated{self.kind.name}",
            "metadata": {"name": key.name},
            "spec": spec,
        }
        return Write(HOST, "POST", self.kind.sources(key.namespace), encode(source))

    def update_source(self, key: Key) -> Write:
        return self._patch_source(key, {"template": self.kind.change(self.revision)})

    def place_source(self, key: Key) -> Write:
        return self._patch_source(key, {"placement": EVERYWHERE})

    def delete_source(self, key: Key) -> Write:
        return Write(HOST, "DELETE", self._source(key))

    def create_copy(self, key: Key, member: str) -> Write:
        return Write(
            member, "POST", self.kind.copies(key.namespace), encode(self.copy(key, member))
        )

    def update_copy(self, key: Key, member: str) -> Write:
        return Write(member, "PATCH", self._copy(key), encode(self.kind.change(self.revision)))

    def delete_copy(self, key: Key, member: str) -> Write:
        return Write(member, "DELETE", self._copy(key))

    def _patch_source(self, key: Key, spec: Json) -> Write:
        return Write(HOST, "PATCH", self._source(key), encode({"spec": spec}))

    def _source(self, key: Key) -> str:
        return f"{self.kind.sources(key.namespace)}/{key.name}"

    def _copy(self, key: Key) -> str:
        return f"{self.kind.copies(key.namespace)}/{key.name}"


def namespaces(*names: str, placed: bool = True) -> Batch:
    return Batch(NAMESPACE, [Key(name, name) for name in names], placed=placed)
