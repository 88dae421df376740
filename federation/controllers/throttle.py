"""Limits status and version writes, which compete with copies for the API servers' time."""

import asyncio
from weakref import WeakKeyDictionary

from federation.controllers.resources import ResourceState
from federation.kube.clock import Clock
from federation.member.limiter import FleetLoad

_SECONDS_BETWEEN_WRITES = 0.1
_LONGEST_SECONDS = 10
_LARGE_BACKLOG = 100
_LONGEST_SECONDS_FOR_LARGE_BACKLOG = 60
_BATCH_SECONDS = 0.1
_HEALTH_INTERVAL_SECONDS = 5
_PROMPT_HEALTH_WRITES = 5


class StatusThrottle:
    def __init__(self, load: FleetLoad, clock: Clock) -> None:
        self._load = load
        self._now = clock.monotonic
        self._lifted = False
        self._lock = asyncio.Lock()
        self._health_writes = WeakKeyDictionary[ResourceState, tuple[float, float]]()
        """When the next write is due, and until when the allowance is used up."""

    def lift(self) -> None:
        self._lifted = True

    def is_active(self, backlog: int) -> bool:
        """True early in a burst of copies. The namespace with the large backlog waits longest."""
        large = backlog >= _LARGE_BACKLOG
        longest = _LONGEST_SECONDS_FOR_LARGE_BACKLOG if large else _LONGEST_SECONDS
        until = min(self._load.burst_ends, self._load.burst_began + longest)
        return not self._lifted and self._now() < until

    async def wait(self, backlog: int) -> None:
        """`backlog` is how many more writes the caller's namespace has waiting."""
        if self.is_active(backlog):
            async with self._lock:
                if self.is_active(backlog):
                    await asyncio.sleep(_SECONDS_BETWEEN_WRITES)

    def health_delay(self, state: ResourceState) -> float:
        """Health changes are written at once. After five in a row, one goes every five seconds."""
        now = self._now()
        due, used_until = self._health_writes.get(state, (0, 0))
        if now >= due:
            earliest = now - _PROMPT_HEALTH_WRITES * _HEALTH_INTERVAL_SECONDS
            used_until = max(used_until, earliest) + _HEALTH_INTERVAL_SECONDS
            due = max(now + _BATCH_SECONDS, used_until)
            self._health_writes[state] = due, used_until
        return due - now
