"""Gives each subject fresh API servers for a scenario, round after round."""

import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import uvloop

from benchmarks import BenchmarkError, load
from benchmarks.controller import Commands, Controller
from benchmarks.observer import Observer
from benchmarks.report import Result, Run
from benchmarks.scenarios import SCENARIOS, Scenario
from benchmarks.server import Endpoint, Server
from benchmarks.trial import Size, Trial
from federation.errors import UserError
from federation.sandbox import Sandbox, host_and_members

SERVER_MIB = 260


def run_rounds(
    name: str, size: Size, subjects: dict[str, Commands | None], repeat: int, timeout: float
) -> Result:
    scenario = SCENARIOS[name]
    takes_part = {"floor": scenario.has_floor, "peer": scenario.has_peer}
    order = [subject for subject in subjects if takes_part.get(subject, True)]
    result = Result(name, size, {subject: [] for subject in order})
    for number in range(1, repeat + 1):
        for subject in order:
            started = time.monotonic()
            run = _run_once(scenario, size, subjects[subject], timeout)
            result.runs[subject].append(run)
            outcome = f"FAILED: {run.error}" if run.error else f"{time.monotonic() - started:.0f} s"
            print(f"{name} {number}/{repeat}, {subject}: {outcome}", file=sys.stderr)
        order = order[1:] + order[:1]  # so that a drift in the machine's speed favours nobody
    return result


def _run_once(scenario: Scenario, size: Size, commands: Commands | None, timeout: float) -> Run:
    run = Run()
    # No controller manager: its namespace and garbage work would be charged to the subject.
    specs = host_and_members(size.members + scenario.spare_members, controllers=())
    spawn = multiprocessing.get_context("spawn")
    try:
        _check_memory(len(specs))
        # The sandbox goes first, which ends whatever the generator is still sending.
        with (
            ProcessPoolExecutor(1, spawn, load.follow_parent) as generator,
            TemporaryDirectory(prefix="federation-benchmark-") as folder,
            Sandbox.up(Path(folder), specs) as sandbox,
        ):
            generator.submit(int).result()  # its imports happen before anything is timed
            uvloop.run(_trial(scenario, size, commands, sandbox, generator, run, timeout))
    except* (BenchmarkError, UserError) as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        run.error = str(error)
    return run


def _check_memory(servers: int) -> None:
    room = psutil.virtual_memory().available // 2**20 // SERVER_MIB
    if servers > room:
        raise BenchmarkError(f"there is memory for {room} API servers; lower --members")


async def _trial(
    scenario: Scenario,
    size: Size,
    commands: Commands | None,
    sandbox: Sandbox,
    generator: Executor,
    run: Run,
    timeout: float,
) -> None:
    endpoints = [
        Endpoint(
            name, plane.server, plane.credentials.ca_pem.decode(), plane.credentials.admin_token
        )
        for name, plane in sandbox.clusters.items()
    ]
    pids = [plane.pid for plane in sandbox.clusters.values()]
    parts = {"host": pids[:1], "members": pids[1:], "etcd": [sandbox.process("etcd").pid]}
    servers = {part: [psutil.Process(pid) for pid in group] for part, group in parts.items()}
    async with AsyncExitStack() as stack:
        host, *members = [await stack.enter_async_context(Server(e)) for e in endpoints]
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        observer = Observer(tasks)
        stack.callback(observer.close)
        controller = Controller(commands, sandbox, tasks) if commands else None
        trial = Trial(size, host, members, controller, observer, generator, run.figures, servers)
        try:
            async with asyncio.timeout(timeout):
                await scenario.run(trial)
        except BaseException as error:
            if controller:
                print(*controller.log().splitlines()[-10:], sep="\n", file=sys.stderr)
            if isinstance(error, TimeoutError):
                raise BenchmarkError(
                    f"not done in {timeout:g} s, with {observer.missing} copies still awaited; "
                    "raise --timeout or lower --objects"
                ) from None
            raise
        finally:
            if controller:
                controller.close()
