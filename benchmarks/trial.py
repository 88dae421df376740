"""One subject's run on fresh API servers, with the operations that scenarios use."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import psutil

from benchmarks import counters, crds, load
from benchmarks.batch import HOST, Batch
from benchmarks.controller import Controller, cpu_of
from benchmarks.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    FEDERATED_GROUP,
    NAMESPACE,
    SYSTEM_NAMESPACE,
    Key,
)
from benchmarks.load import Job, Sent
from benchmarks.observer import Observer
from benchmarks.server import Endpoint, Server, Write

CORE = f"/apis/core.kubefed.io/v1beta1/namespaces/{SYSTEM_NAMESPACE}"
RESTING_CPU = 0.1


@dataclass(frozen=True)
class Size:
    objects: int = 500
    members: int = 4
    samples: int = 100
    idle_seconds: float = 120  # Long enough for every watch to be renewed twice.
    quiet_seconds: float = 2
    in_flight: int = 32


@dataclass(frozen=True)
class Change:
    """What a user does, and the copies that must follow from it."""

    batch: Batch
    members: Sequence[Server]
    jobs: list[Job]
    # For a change with a single cause, such as a member joining.
    trigger: Callable[[], Awaitable[None]] | None = None


@dataclass
class Trial:
    size: Size
    host: Server
    members: list[Server]
    controller: Controller | None  # the floor has none
    observer: Observer
    generator: Executor
    figures: dict[str, float]
    servers: dict[str, list[psutil.Process]]  # the host's, the members' and etcd
    joined: dict[str, Endpoint] = field(default_factory=dict)

    @property
    def fleet(self) -> list[Server]:
        return [member for member in self.members if member.name in self.joined]

    def cpu(self) -> dict[str, float]:
        """The seconds used so far, by each part."""
        spent = {part: sum(map(cpu_of, group)) for part, group in self.servers.items()}
        return spent | ({"controller": self.controller.cpu()} if self.controller else {})

    async def install(self) -> None:
        if self.controller:
            await self.controller.install()
            return
        for kind in (NAMESPACE, CONFIG_MAP, DEPLOYMENT):
            name = f"Federated{kind.name}"
            await crds.define(self.host, FEDERATED_GROUP, name, crds.schemaless("v1beta1"))

    async def join(self, member: Endpoint) -> None:
        self.joined[member.name] = member
        if not self.controller:
            return
        metadata = {"name": member.name}
        secret = {"metadata": metadata, "stringData": {"token": member.token}}
        await self.host.create(f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets", secret)
        spec = {
            "apiEndpoint": member.url,
            "caBundle": b64encode(member.ca.encode()).decode(),
            "secretRef": metadata,
        }
        kind = {"apiVersion": "core.kubefed.io/v1beta1", "kind": "KubeFedCluster"}
        await self.host.create(
            f"{CORE}/kubefedclusters", kind | {"metadata": metadata, "spec": spec}
        )

    def change(
        self,
        batch: Batch,
        cause: Callable[[Key], Write] | None,
        effect: Callable[[Key, str], Write],
        members: Sequence[Server] = (),
        trigger: Callable[[], Awaitable[None]] | None = None,
    ) -> Change:
        """`cause` is the write to the host. `effect` is a copy's, sent only for the floor."""
        members = members or self.fleet
        jobs: list[Job] = []
        for key in batch.keys:
            job = [[cause(key)]] if cause else []
            if not self.controller:
                job.append([effect(key, member.name) for member in members])
            if job:
                jobs.append(job)
        return Change(batch, members, jobs, trigger)

    def creating(self, batch: Batch) -> Change:
        return self.change(batch, batch.create_source, batch.create_copy)

    def updating(self, batch: Batch) -> Change:
        return self.change(batch, batch.update_source, batch.update_copy)

    async def send(self, jobs: list[Job]) -> Sent:
        endpoints = [self.host.endpoint, *self.joined.values()]
        return await asyncio.get_running_loop().run_in_executor(
            self.generator, load.send, jobs, endpoints, self.size.in_flight
        )

    async def send_each(self, batch: Batch, write: Callable[[Key], Write]) -> None:
        await self.send([[[write(key)]] for key in batch.keys])

    async def perform(self, job: Job) -> None:
        await load.perform(job, {HOST: self.host} | {m.name: m for m in self.members})

    async def apply(self, change: Change) -> tuple[Sent, float]:
        """Makes a change in bulk, and gives the time at which its last copy arrived."""
        arrival = await self.observer.expect(change.batch, change.members)
        triggered = time.monotonic()
        if change.trigger:
            await change.trigger()
        sent = await self.send(change.jobs) if change.jobs else Sent(triggered, 0)
        return sent, await arrival

    async def time_ms(self, change: Change) -> float:
        """Makes a small change from this process, and times it until every copy is right."""
        arrival = await self.observer.expect(change.batch, change.members)
        started = time.monotonic()
        for job in change.jobs:
            await self.perform(job)
        return (await arrival - started) * 1000

    async def rest(self) -> float:
        """Waits out trailing work, and gives the time at which it was last seen."""
        if not self.controller:
            return time.monotonic()
        writes, busy_at, cpu = -1, 0.0, 0.0
        while True:
            now = time.monotonic()
            previous, writes = writes, (await counters.of_host(self.host))["writes"]
            spent = self.controller.cpu() - cpu
            if writes != previous or spent > RESTING_CPU * self.size.quiet_seconds:
                busy_at, cpu = now, cpu + spent
            elif now - busy_at >= self.size.quiet_seconds:
                return busy_at
            await asyncio.sleep(0.5)
