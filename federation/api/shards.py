"""Which replica owns which namespaces."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from zlib import crc32

from federation.api.markers import MANAGED_SELECTOR, SHARD

SHARDS = 256


@dataclass(frozen=True)
class ShardSet:
    """A set of shards, as bits. Replicas of different releases must agree on `shard_of`."""

    bits: int = 0

    def __contains__(self, shard: int) -> bool:
        return bool(self.bits >> shard & 1)

    def owns(self, namespace: str) -> bool:
        return shard_of(namespace) in self

    @property
    def has_cluster_scope(self) -> bool:
        """The owner of this shard also writes member and type status, and renews tokens."""
        return self.owns("")

    @property
    def selector(self) -> str:
        """Selects our copies, except those labelled with another replica's shard."""
        others = ",".join(str(shard) for shard in range(SHARDS) if shard not in self)
        return f"{MANAGED_SELECTOR},{SHARD} notin ({others})" if others else MANAGED_SELECTOR

    @property
    def first(self) -> int:
        return (self.bits & -self.bits).bit_length() - 1


ALL_SHARDS = ShardSet(2**SHARDS - 1)


def shard_of(namespace: str) -> int:
    return crc32(namespace.encode()) % SHARDS


def shards_for(replica: str, replicas: Collection[str]) -> ShardSet:
    """Rendezvous hashing: when a replica joins or leaves, only its own shards move."""

    def owner(shard: int) -> str:
        return max(replicas, key=lambda name: blake2b(f"{shard}/{name}".encode()).digest())

    return ShardSet(sum(1 << shard for shard in range(SHARDS) if owner(shard) == replica))
