"""How `approve`, `keep` and `drain` wait for copies to go, and clean up if terminated."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from federation.admin.host import HostCache
from federation.admin.host.cache import RESUME_SECONDS
from federation.api.federated import MemberStatus

T = TypeVar("T")

_SIGNALS = signal.SIGTERM, signal.SIGHUP
NOT_REMOVED = "it is no longer to be removed"


@dataclass(frozen=True)
class Waiter:
    timeout: float
    on_progress: Callable[[int], None] = lambda _: None

    async def until_none(
        self,
        cache: HostCache,
        check: Callable[[], tuple[int, T]],
        act: Callable[[T], Awaitable[None]] | None = None,
    ) -> T:
        """Waits until `check` counts no more copies, or time is up, and returns its last result.

        Before each wait, `act` is called with the latest result.
        """
        deadline = time.monotonic() + self.timeout
        while True:
            count, result = check()
            if not count or time.monotonic() >= deadline:
                return result
            if act:
                await act(result)
            self.on_progress(count)
            await cache.changed(min(deadline - time.monotonic(), RESUME_SECONDS))


def describe(entry: MemberStatus) -> str:
    words = ": ".join(filter(None, [entry.status, entry.message]))
    return words or "the controller has not got to it"


@contextmanager
def cancelled_on_termination() -> Iterator[None]:
    """SIGTERM or SIGHUP cancels the task, as Ctrl-C does, and ends the program after cleanup."""
    loop, task, received = asyncio.get_running_loop(), asyncio.current_task(), []
    assert task

    def cancel(number: int) -> None:
        received.append(number)
        task.cancel()

    for number in _SIGNALS:
        loop.add_signal_handler(number, cancel, number)
    try:
        yield
    finally:
        for number in _SIGNALS:
            loop.remove_signal_handler(number)
        if received:
            signal.raise_signal(received[0])
