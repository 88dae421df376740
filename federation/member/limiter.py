"""How many requests one member gets at once."""

from typing import Any

from federation.clusters.connection import ClusterConnection
from federation.kube.clock import Clock
from federation.kube.queue import WorkQueue

# Enough to keep a nearby server busy. More would only queue there, ahead of fresh edits.
BASE_LIMIT = 6
_MEMBER_LIMIT = 64
# This many keep our one core busy with members 100 ms away, and each takes a connection's memory.
_FLEET_LIMIT = 256
_SECONDS_PER_EXTRA_REQUEST = 0.0025
_SLOW_SECONDS = 1
_BURST_LINGERS_SECONDS = 0.2
_NEW_BURST_AFTER_SECONDS = 1


class FleetLoad:
    """How busy all the workers are together."""

    def __init__(self) -> None:
        self.in_flight = 0
        self.burst_began = self.burst_ends = 0.0

    def add(self, count: int) -> None:
        self.in_flight += count

    def note_burst(self, now: float) -> None:
        if now > self.burst_ends + _NEW_BURST_AFTER_SECONDS:
            self.burst_began = now
        self.burst_ends = now + _BURST_LINGERS_SECONDS


class ConcurrencyLimiter:
    """A client observer. A 429 or a timeout halves the limit, which then grows back slowly."""

    def __init__(
        self, queue: WorkQueue[Any], member: ClusterConnection, load: FleetLoad, clock: Clock
    ) -> None:
        self._queue = queue
        self._member = member
        self._load = load
        self._now = clock.monotonic
        self._window = float(_MEMBER_LIMIT)
        self._halved_at = self._slow_until = 0.0

    @property
    def slow(self) -> bool:
        return self._now() < self._slow_until or self._queue.longest_running > _SLOW_SECONDS

    def __call__(self, method: str, code: int, seconds: float) -> None:
        overloaded = code in (0, 429, 504)
        if overloaded or seconds > _SLOW_SECONDS:
            self._slow_until = self._now() + 2 * _SLOW_SECONDS
        if not overloaded:
            self._window += 1 / self._window
        elif self._now() - self._halved_at > _SLOW_SECONDS:
            self._window, self._halved_at = max(self._queue.limit / 2, 1), self._now()
        by_distance = BASE_LIMIT + self._member.round_trip / _SECONDS_PER_EXTRA_REQUEST
        # However much the other members take, this one keeps the base limit.
        room = max(BASE_LIMIT, len(self._queue.active) + _FLEET_LIMIT - self._load.in_flight)
        self._queue.set_limit(int(min(self._window, by_distance, room, _MEMBER_LIMIT)))
