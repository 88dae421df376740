"""Leader election: only the elected replica writes, and never while KubeFed is running."""

import asyncio
import math
import secrets
import socket
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog

from federation.api.config import ConfigSpec
from federation.api.markers import HOLDER_PREFIX, KUBEFED_LOCK_NAME, LEADER_LEASE
from federation.api.shards import ALL_SHARDS, ShardSet
from federation.kube.client import Client
from federation.kube.lease import AnnotationLock, Lease, Lock
from federation.kube.tasks import first_of
from federation.manager.configuration import lease_timing
from federation.manager.shards import PeerLeases, ShardElector
from federation.objects import CONFIG_MAPS, ResourceType

log = structlog.get_logger()

_ENDPOINTS = ResourceType("", "v1", "endpoints", "Endpoints")


def new_identity() -> str:
    """Unique to this process, because an earlier one in the same pod may still be alive."""
    return f"{HOLDER_PREFIX}{socket.gethostname()}_{secrets.token_hex(4)}"


class KubeFedLock(Lease):
    """KubeFed's own leader lock. It does not exist where KubeFed never ran, and we don't create it.

    We never release it. Our next leader, already chosen by our own Lease, takes it over directly,
    so that a waiting KubeFed cannot get it during a handover.
    """

    def __init__(self, client: Client, namespace: str, identity: str, config: ConfigSpec) -> None:
        super().__init__(client, (namespace, KUBEFED_LOCK_NAME), identity, lease_timing(config))
        on_endpoints = config.leader_elect.resource_lock == "endpoints"
        self.lock_kind = AnnotationLock(_ENDPOINTS if on_endpoints else CONFIG_MAPS)

    def _is_peer(self, holder: str) -> bool:
        return bool(holder) and not holder.startswith(HOLDER_PREFIX)

    async def _take(self, lock: Lock | None) -> None:
        if lock is None:
            self._held_until = math.inf
        else:
            await super()._take(lock)


class Leadership:
    def __init__(
        self, client: Client, namespace: str, identity: str, config: ConfigSpec, elect: bool
    ) -> None:
        timing = lease_timing(config)
        sharded = elect and config.sharding == "Enabled"
        self._shard_elector = ShardElector(client, namespace, identity, timing) if sharded else None
        self._peers = PeerLeases(client, namespace, identity, timing) if elect else None
        self._lease = Lease(client, (namespace, LEADER_LEASE), identity, timing)
        if self._shard_elector:
            self._lease = self._shard_elector.lease
        self._kubefed = KubeFedLock(client, namespace, identity, config)
        self._locks: list[Lease] = [self._lease, self._kubefed] if elect else [self._kubefed]

    @property
    def leading(self) -> bool:
        return all(lock.held for lock in self._locks)

    @property
    def standing_by(self) -> bool:
        awaits_shards = bool(self._shard_elector and self._shard_elector.waiting)
        return awaits_shards or any(lock.peer for lock in self._locks)

    def fence(self) -> None:
        for lock in self._locks:
            lock.fence()

    async def check(self) -> None:
        """Tries once to take the locks. Unlike `run`, it raises errors instead of retrying."""
        for lock in self._locks:
            if not await lock.attempt():
                return

    async def run(
        self,
        lead: Callable[[ShardSet], Coroutine[Any, Any, None]],
        drain: Callable[[], Awaitable[None]],
    ) -> None:
        """Runs `lead` whenever we hold every lock, and cancels it when we lose one."""

        async def lead_own_shards() -> None:
            if self._shard_elector:
                return await self._shard_elector.run(lead, drain)
            if self._peers:
                await self._peers.wait_for_no_shards()
            await lead(ALL_SHARDS)

        async with asyncio.TaskGroup() as tasks:
            for lock in self._locks:
                tasks.create_task(lock.watch())
            await self._run_locked(self._locks, lead_own_shards)

    async def resign(self) -> None:
        if self._lease in self._locks:
            await self._lease.release()

    async def _run_locked(self, locks: list[Lease], lead: Callable[[], Awaitable[None]]) -> None:
        if not locks:
            return await lead()
        lock, *others = locks
        while True:
            await lock.acquire(on_wait=lambda: self._log_waiting(lock))
            await first_of(lock.keep(), self._run_locked(others, lead))
            log.warning("lost the lock; no longer writing", lock=lock.key[1])

    def _log_waiting(self, lock: Lease) -> None:
        if lock is self._kubefed:
            log.warning(
                "KubeFed holds its leader lock, so we write nothing; "
                f"scale the Deployment {KUBEFED_LOCK_NAME} to 0 and we start when it runs out",
                holder=lock.peer,
            )
        else:
            log.info("standing by", leader=lock.peer)
