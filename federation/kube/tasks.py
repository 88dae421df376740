"""Small tools for owning tasks and sharing their results."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def backoff(failures: int, longest: float, shortest: float = 0.05) -> float:
    """Seconds to wait. It doubles with each failure, with jitter to spread retries out."""
    return min(shortest * 2.0 ** min(failures, 20), longest) * random.uniform(0.8, 1)


async def wait_for(event: asyncio.Event, timeout: float | None) -> None:
    """Waits until the event is set or the time is up, and clears it."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    event.clear()


async def first_of(*jobs: Coroutine[Any, Any, object]) -> None:
    """Runs the jobs until one returns or fails, then cancels and awaits the others."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


class Supervisor:
    """Starts and stops tasks by name, at most one per name. If one fails, all are cancelled."""

    def __init__(self) -> None:
        self._pending: dict[Hashable, Callable[[], Coroutine[Any, Any, None]]] = {}
        self._running: dict[Hashable, asyncio.Task[None]] = {}
        self._cancellable: dict[Hashable, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()

    def start(self, name: Hashable, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.stop(name)
        self._pending[name] = job
        self._changed.set()

    def stop(self, name: Hashable) -> None:
        self._pending.pop(name, None)
        # Cancel only once, so that the task can clean up. `cancelling()` cannot tell us whether we
        # already have, because it also counts the task's own timeouts.
        if task := self._cancellable.pop(name, None):
            task.cancel()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                for name in [name for name, task in self._running.items() if task.done()]:
                    del self._running[name]
                    self._cancellable.pop(name, None)
                for name in [name for name in self._pending if name not in self._running]:
                    task = tasks.create_task(self._pending.pop(name)(), name=str(name))
                    task.add_done_callback(lambda _: self._changed.set())
                    self._running[name] = self._cancellable[name] = task
                await wait_for(self._changed, None)


class FreshRead(Generic[T]):
    """Shares reads among callers, but gives each only a read that began after it asked."""

    def __init__(self, read: Callable[[], Awaitable[T]], spacing: float = 0) -> None:
        self._read = read
        self._spacing = spacing
        self._lock = asyncio.Lock()
        self._reads_started = 0
        self._next_read_at = 0.0
        self._latest: tuple[int, T | Exception] | None = None

    async def __call__(self) -> T:
        asked_after = self._reads_started
        async with self._lock:
            if self._latest is None or self._latest[0] <= asked_after:
                loop = asyncio.get_running_loop()
                await asyncio.sleep(self._next_read_at - loop.time())
                self._next_read_at = loop.time() + self._spacing
                self._reads_started += 1
                try:
                    self._latest = self._reads_started, await self._read()
                except Exception as error:
                    self._latest = self._reads_started, error
            result = self._latest[1]
        if isinstance(result, Exception):
            raise result
        return result
