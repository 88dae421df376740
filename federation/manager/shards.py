"""Dividing the namespaces among replicas, using only Leases.

Each replica renews one Lease, which names the shards that it claims. It publishes its claim, then
lists the Leases, and writes only in shards that nobody else claims. So if two replicas want the
same shard, at least one sees the other. An unsharded leader counts as claiming every shard.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog

from federation.api.markers import CLAIMED_SHARDS, LEADER_LEASE
from federation.api.shards import ALL_SHARDS, ShardSet, shards_for
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.kube.informer import Informer
from federation.kube.lease import LEASES, Claim, Lease, LeaseLock, LeaseTiming, Lock
from federation.kube.tasks import first_of, wait_for
from federation.kube.watch import Query
from federation.objects import Json

log = structlog.get_logger()

_RETRY_SECONDS = 0.5


class _ShardLock(LeaseLock):
    claimed = ShardSet()

    def write(self, claim: Claim) -> Json:
        annotations = {CLAIMED_SHARDS: f"{self.claimed.bits:x}"}
        return {**super().write(claim), "metadata": {"annotations": annotations}}


@dataclass(frozen=True)
class _Peer:
    lock: Lock
    expires: float

    @property
    def claimed(self) -> ShardSet:
        if not self.lock.spec.holder_identity:
            return ShardSet()
        try:
            return ShardSet(int(self.lock.metadata.annotations[CLAIMED_SHARDS], 16))
        except (KeyError, ValueError):
            return ALL_SHARDS


class PeerLeases:
    """The other replicas' claims. Each expires one lease duration after we first saw it."""

    def __init__(self, client: Client, namespace: str, identity: str, timing: LeaseTiming) -> None:
        self._client = client
        self._namespace = namespace
        self._identity = identity
        self._timing = timing
        self._known: dict[str, _Peer] = {}
        self._live: list[_Peer] = []
        self._changed = asyncio.Event()

    @property
    def claimed(self) -> ShardSet:
        bits = 0
        for peer in self._live:
            bits |= peer.claimed.bits
        return ShardSet(bits)

    @property
    def replicas(self) -> set[str]:
        locks = (
            peer.lock for peer in self._live if CLAIMED_SHARDS in peer.lock.metadata.annotations
        )
        return {lock.spec.holder_identity for lock in locks} - {""}

    async def refresh(self) -> None:
        """Lists the Leases, or raises KubeError. Only this expires claims, as a watch may lag."""
        listed_at = time.monotonic()
        listed = await self._client.list_all(LEASES, Lock, self._namespace)
        for lock in listed:
            self._observe(lock)
        # A claim still counts after its Lease is deleted: the holder may not have noticed yet.
        self._live = [peer for peer in self._known.values() if peer.expires > listed_at]
        for name, peer in list(self._known.items()):
            if peer.expires <= listed_at and name != LEADER_LEASE:
                await self._delete_expired(name, peer.lock)

    async def changed(self) -> None:
        soonest = min((peer.expires for peer in self._live), default=math.inf)
        await wait_for(self._changed, None if soonest == math.inf else soonest - time.monotonic())

    async def watch(self) -> None:
        def on_change(old: Lock | None, new: Lock | None) -> None:
            # The watch may lag, and must not replace a listed claim with an older one.
            known = self._known.get(new.key[1]) if new else None
            if new and (known is None or known.lock.numeric_version < new.numeric_version):
                self._observe(new)
            if _holder_and_shards(old) != _holder_and_shards(new):
                self._changed.set()

        informer = Informer(msgspec.json.Decoder(Lock).decode, on_change)
        await informer.run(self._client, Query(LEASES, self._namespace))

    async def wait_for_no_shards(self) -> None:
        """Returns once no sharded replica claims a shard."""
        while True:
            with contextlib.suppress(KubeError):
                await self.refresh()
                if not any(p.claimed.bits for p in self._live if p.lock.key[1] != LEADER_LEASE):
                    return
            await asyncio.sleep(_RETRY_SECONDS)

    def _observe(self, lock: Lock) -> None:
        name = lock.metadata.name
        is_replica_lease = name == LEADER_LEASE or CLAIMED_SHARDS in lock.metadata.annotations
        known = self._known.get(name)
        if not is_replica_lease or lock.spec.holder_identity == self._identity:
            self._known.pop(name, None)
        elif (
            known is None or known.lock.metadata.resource_version != lock.metadata.resource_version
        ):
            duration = lock.spec.lease_duration_seconds or self._timing.duration
            self._known[name] = _Peer(lock, time.monotonic() + duration)

    async def _delete_expired(self, name: str, lock: Lock) -> None:
        preconditions = {
            "uid": lock.metadata.uid,
            "resourceVersion": lock.metadata.resource_version,
        }
        with contextlib.suppress(KubeError):
            await self._client.delete(LEASES, lock.key, {"preconditions": preconditions})
            self._known.pop(name, None)


def _holder_and_shards(lock: Lock | None) -> tuple[str, str] | None:
    if lock is None:
        return None
    return lock.spec.holder_identity, lock.metadata.annotations.get(CLAIMED_SHARDS, "")


class ShardElector:
    def __init__(self, client: Client, namespace: str, identity: str, timing: LeaseTiming) -> None:
        name = f"{LEADER_LEASE}-{identity.rpartition('_')[2]}"
        self.lease = Lease(client, (namespace, name), identity, timing)
        self.waiting = False
        """Whether this replica holds its Lease but has no shard yet."""
        self._lock_kind = self.lease.lock_kind = _ShardLock()
        self._peers = PeerLeases(client, namespace, identity, timing)

    async def run(
        self,
        serve: Callable[[ShardSet], Coroutine[Any, Any, None]],
        drain: Callable[[], Awaitable[None]],
    ) -> None:
        """Runs `serve` on our shards, and restarts it when they change. Needs the Lease held."""

        async def until_changed(owned: ShardSet) -> None:
            while await self._available_shards() == owned:
                await self._peers.changed()
            await drain()

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._peers.watch())
                while True:
                    owned = await self._claim()
                    self.waiting = not owned.bits
                    log.info("share taken", shards=owned.bits.bit_count())
                    await first_of(until_changed(owned), *([serve(owned)] if owned.bits else []))
        finally:
            self._lock_kind.claimed, self.waiting = ShardSet(), False

    async def _available_shards(self) -> ShardSet:
        """The shards assigned to us, except those that a peer still claims."""
        while True:
            try:
                await self._peers.refresh()
            except KubeError as error:
                log.warning("cannot list the replicas", error=str(error))
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            identity = self.lease.identity
            fair = shards_for(identity, {identity, *self._peers.replicas})
            return ShardSet(fair.bits & ~self._peers.claimed.bits)

    async def _claim(self) -> ShardSet:
        """Publishes our claim. It may give up shards, so `serve` must not be running."""
        wanted = await self._available_shards()
        while True:
            self._lock_kind.claimed = wanted
            try:
                published = await self.lease.attempt()
            except KubeError:
                published = False
            if not published:
                await asyncio.sleep(_RETRY_SECONDS)
            available = await self._available_shards()
            if published and available == wanted:
                return wanted
            wanted = available
