"""How many requests one member gets at once, and whether it is worth waiting for."""

import time

from federation.clusters.connection import ClusterConnection
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.state import Ref
from federation.kube.queue import WorkQueue

# Enough to keep a near server busy; more would only queue there, ahead of fresh edits.
NEAR = 6
_FARTHEST = 64
# This many keep our one core busy with members 100 ms away, and each takes a connection's memory.
_FLEET = 256
_SECONDS_PER_EXTRA_REQUEST = 0.0025
_SLOW_SECONDS = 1


class Pace:
    """A client observer: halves on 429 and timeouts, and grows back by one per round."""

    def __init__(self, queue: WorkQueue[Ref], member: ClusterConnection, hub: Hub) -> None:
        self._queue = queue
        self._member = member
        self._hub = hub
        self._window = float(_FARTHEST)
        self._halved_at = self._slow_until = 0.0

    @property
    def slow(self) -> bool:
        now = time.monotonic()
        oldest = next(iter(self._queue.active.values()), now)
        return now < self._slow_until or now - oldest > _SLOW_SECONDS

    def __call__(self, method: str, code: int, seconds: float) -> None:
        overloaded = code in (0, 429, 504)
        if overloaded or seconds > _SLOW_SECONDS:
            self._slow_until = time.monotonic() + 2 * _SLOW_SECONDS
        if not overloaded:
            self._window += 1 / self._window
        elif time.monotonic() - self._halved_at > _SLOW_SECONDS:
            self._window, self._halved_at = max(self._queue.limit / 2, 1), time.monotonic()
        ceiling = NEAR + self._member.round_trip / _SECONDS_PER_EXTRA_REQUEST
        # However much the others take, a member keeps a near one's share.
        room = max(NEAR, len(self._queue.active) + _FLEET - self._hub.turns_under_way)
        self._queue.limit = int(min(self._window, ceiling, room, _FARTHEST))
