"""A controller under test, as a process that ends with its sandbox."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil
from msgspec.json import encode

from benchmarks import BenchmarkError
from federation.sandbox import Sandbox, reserve_port


@dataclass(frozen=True)
class Commands:
    """Each is completed by the path of a kubeconfig whose current context is the host."""

    install: Sequence[str]
    run: Sequence[str]


def ours() -> Commands:
    federation = (sys.executable, "-m", "federation")
    addresses = (f"--{name}-addr=127.0.0.1:{reserve_port()}" for name in ("metrics", "healthz"))
    return Commands(
        install=(*federation, "install", "--kubeconfig"),
        run=(*federation, "run", *addresses, "--kubeconfig"),
    )


def peer(command: Sequence[str]) -> Commands:
    return Commands(install=(*command, "install"), run=(*command, "run"))


def cpu_of(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


class Controller:
    def __init__(
        self, commands: Commands, sandbox: Sandbox, tasks: asyncio.TaskGroup, name: str = "subject"
    ) -> None:
        self._commands = commands
        # With a token, as in a pod. A server checks a certificate anew for each request.
        host, self.kubeconfig = sandbox["host"], sandbox.folder / f"{name}.kubeconfig"
        keys = host.credentials
        self.kubeconfig.write_bytes(
            encode(keys.kubeconfig(host.context, host.server, keys.admin_token))
        )
        self._child = sandbox.process(name)
        self._sandbox = sandbox
        self._tasks = tasks
        self._monitor: asyncio.Task[None] | None = None
        self.peak_mib = 0.0

    def replica(self, number: int) -> "Controller":
        return Controller(ours(), self._sandbox, self._tasks, f"replica-{number}")

    async def install(self) -> None:
        self._child.start([*self._commands.install, self.kubeconfig])
        await self._exited()
        if self._child.wait():
            raise self._failure("install failed")

    def start(self) -> None:
        self._child.start([*self._commands.run, self.kubeconfig])
        self._usage = psutil.Process(self._child.pid)
        self.peak_mib = 0.0
        self._monitor = self._tasks.create_task(self._follow())

    async def stop(self) -> None:
        self.close()
        self._child.send(signal.SIGTERM)
        await self._exited()

    def close(self) -> None:
        if self._monitor:
            self._monitor.cancel()

    def cpu(self) -> float:
        return cpu_of(self._usage)

    def memory_mib(self) -> float:
        return float(self._usage.memory_info().rss / 2**20)

    def log(self) -> str:
        return self._child.log.read_text(errors="replace") if self._child.log.exists() else ""

    async def _exited(self) -> None:
        while self._child.pid:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def _follow(self) -> None:
        while self._child.pid:
            with suppress(psutil.NoSuchProcess):
                self.peak_mib = max(self.peak_mib, self.memory_mib())
            await asyncio.sleep(0.1)
        raise self._failure("the controller exited")

    def _failure(self, what: str) -> BenchmarkError:
        return BenchmarkError(f"{what} (status {self._child.wait()})")
