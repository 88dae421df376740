"""The loop in which `approve`, `keep` and `drain` wait for copies to go."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from federation.admin.host.cache import RESUME_SECONDS, HostCache
from federation.api.federated import MemberStatus

T = TypeVar("T")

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
