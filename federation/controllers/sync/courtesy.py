"""Bookkeeping gives way to copies during a burst, since both draw on the API servers' time."""

import asyncio
import time

_LINGER_SECONDS = 0.2
_TRICKLE_SECONDS = 0.1
_LONGEST_SECONDS = 10
_CROWD = 100
_LONGEST_FOR_A_CROWD = 60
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

    async def give_way(self, waiting: int) -> None:
        """Slows callers to a trickle, but only for the first seconds of a burst.

        `waiting` is how many more writes the caller's namespace has. The namespace that the burst
        is about yields for longer than those that only meet it.
        """
        longest = _LONGEST_FOR_A_CROWD if waiting >= _CROWD else _LONGEST_SECONDS
        if self._applies(longest):
            async with self._turn:
                if self._applies(longest):
                    await asyncio.sleep(_TRICKLE_SECONDS)

    def _applies(self, longest: float) -> bool:
        return not self._waived and time.monotonic() < min(self._until, self._since + longest)
