"""The load generator. To measure the floor, it writes the copies too, with no controller."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

import uvloop

from benchmarks.server import METADATA, Endpoint, Server, Write

# Steps run in order; the writes within one step run together.
Job = list[list[Write]]


class Sent(NamedTuple):
    started: float  # time.monotonic(), which all processes of a machine share
    cpu: float


async def perform(job: Job, servers: Mapping[str, Server]) -> None:
    for step in job:
        await asyncio.gather(
            *(servers[w.server].request(w.method, w.path, w.body, METADATA) for w in step)
        )


def follow_parent() -> None:
    """Has the generator's process end with the benchmark, however that ends, and not before."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def send(jobs: list[Job], endpoints: list[Endpoint], in_flight: int) -> Sent:
    """Runs in a process of its own, so that it neither delays the observer nor shares its CPU."""
    return uvloop.run(_send(jobs, endpoints, min(in_flight, len(jobs))))


async def _send(jobs: list[Job], endpoints: list[Endpoint], in_flight: int) -> Sent:
    used = {write.server for job in jobs for step in job for write in step}
    waiting = iter(jobs)

    async def work() -> None:
        for job in waiting:
            await perform(job, servers)

    async with AsyncExitStack() as stack:
        servers = {
            e.name: await stack.enter_async_context(Server(e)) for e in endpoints if e.name in used
        }
        # TLS handshakes happen before the clock starts.
        await asyncio.gather(
            *(server.get("/version") for server in servers.values() for _ in range(in_flight))
        )
        started, cpu = time.monotonic(), time.process_time()
        await asyncio.gather(*(work() for _ in range(in_flight)))
        return Sent(started, time.process_time() - cpu)
