"""Bookkeeping gives way to copies during a burst, since both draw on the API servers' time."""

import asyncio
import time

_LINGER_SECONDS = 0.2
_TRICKLE_SECONDS = 0.1
_LONGEST_SECONDS = 10
_NEW_BURST_AFTER = 1


class Courtesy:
    def __init__(self) -> None:
        self._since = self._until = 0.0
        self._waived = False
        self._turn = asyncio.Lock()

    def notice_burst(self) -> None:
        now = time.monotonic()
        if now > self._until + _NEW_BURST_AFTER:
            self._since = now
        self._until = now + _LINGER_SECONDS

    def waive(self) -> None:
        self._waived = True

    async def give_way(self) -> None:
        """Slows callers to a trickle, but only for the first seconds of a burst."""
        async with self._turn:
            until = min(self._until, self._since + _LONGEST_SECONDS)
            if time.monotonic() < until and not self._waived:
                await asyncio.sleep(_TRICKLE_SECONDS)
