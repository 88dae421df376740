"""A work queue: deduplicating, fair, and with backoff."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from federation.kube.metrics import QueueMetrics
from federation.kube.tasks import backoff

log = structlog.get_logger()
T = TypeVar("T", bound=Hashable)

LONGEST_RETRY = 30.0
_BACKLOG_SHARE = 8
_TURN_SECONDS = 0.005
_LONG_TURN_SECONDS = 0.02


class _Rotation(Generic[T]):
    """Groups take turns; within a group, first in is first out."""

    def __init__(self) -> None:
        self.groups: OrderedDict[str, deque[T]] = OrderedDict()

    def push(self, group: str, item: T) -> None:
        if group not in self.groups:
            self.groups[group] = deque()
        self.groups[group].append(item)

    def pop(self) -> T:
        group, items = next(iter(self.groups.items()))
        if len(items) == 1:
            del self.groups[group]
        else:
            self.groups.move_to_end(group)
        return items.popleft()


class WorkQueue(Generic[T]):
    """An item is handled by one worker at a time, and again if it was added meanwhile.

    A handler that returns without asking for a retry has succeeded, and the item's backoff ends.
    If one holds the event loop for long, the item's group then rests for as long. Another group's
    work takes many turns of the loop, and would otherwise wait that long at each of them.
    """

    def __init__(self, name: str, limit: int, group: Callable[[T], str] = lambda _: "") -> None:
        self.limit = limit
        """How many items may be handled at once."""
        self.active: dict[T, float] = {}
        """When each item that is being handled began, oldest first."""
        self._name = name
        self._group = group
        self._fresh, self._backlog = _Rotation[T](), _Rotation[T]()
        # A rotation may still hold an item that has moved on; this says where it counts.
        self._waiting: dict[T, tuple[_Rotation[T], float]] = {}
        self._again: set[T] = set()
        self._timers: dict[T, asyncio.TimerHandle] = {}
        self._failures: dict[T, int] = {}
        self._resting: dict[str, dict[T, bool]] = {}
        """The items of each group that is resting, and whether they are backlog."""
        self._taken = 0
        self._workers = 0
        self._wake = asyncio.Event()
        self.metrics = QueueMetrics(name, self)

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def idle(self) -> bool:
        return not self._waiting and not self.active and not any(self._resting.values())

    @property
    def longest_running(self) -> float:
        """Seconds for which the oldest active item has been handled."""
        now = time.monotonic()
        return now - next(iter(self.active.values()), now)

    def set_limit(self, limit: int) -> None:
        self.limit = limit

    def waiting_in(self, group: str) -> int:
        """An item that has moved ahead of the backlog may count twice."""
        return sum(len(each.groups.get(group, ())) for each in (self._fresh, self._backlog))

    def add(self, item: T, backlog: bool = False) -> None:
        if item in self.active:
            self._again.add(item)
            return
        rotation = self._backlog if backlog else self._fresh
        waiting = self._waiting.get(item)
        if waiting and (backlog or waiting[0] is rotation):
            return
        self._waiting[item] = rotation, waiting[1] if waiting else time.monotonic()
        rotation.push(self._group(item), item)
        self.metrics.adds += 1
        if self._workers < self.limit:
            self._wake.set()

    def add_after(self, item: T, delay: float) -> None:
        """Of two delays for one item the shorter counts, and handling the item ends both."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(item):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[item] = loop.call_later(max(delay, 0.001), self._due, item)

    def retry(self, item: T) -> None:
        failures = self._failures.get(item, 0)
        self._failures[item] = failures + 1
        self.metrics.retries += 1
        self.add_after(item, backoff(failures, LONGEST_RETRY))

    async def run(self, handle: Callable[[T], Awaitable[None]]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    self._wake.clear()
                    unclaimed = len(self._waiting) - (self._workers - len(self.active))
                    for _ in range(min(unclaimed, self.limit - self._workers)):
                        self._workers += 1
                        tasks.create_task(self._work(handle))
                    await self._wake.wait()
        finally:
            self._workers = 0
            for timer in self._timers.values():
                timer.cancel()
            self._timers.clear()

    async def _work(self, handle: Callable[[T], Awaitable[None]]) -> None:
        yielded = time.monotonic()
        while self._waiting and self._workers <= self.limit:
            if (item := self._take()) is None:
                break
            failures = self._failures.get(item)
            turned: list[bool] = []
            asyncio.get_running_loop().call_soon(turned.append, True)
            cpu_before = time.thread_time()
            try:
                await handle(item)
            except Exception:
                log.exception("unexpected failure; will retry", queue=self._name, item=str(item))
                self.metrics.errors += 1
                self.retry(item)
            finally:
                now = time.monotonic()
                taken = now - self.active.pop(item)
                self.metrics.worked(taken)
            # By CPU time, so that a pause of the whole process is not blamed on one group.
            if not turned and time.thread_time() - cpu_before > _LONG_TURN_SECONDS:
                self._rest(self._group(item), taken)
            if failures is not None and self._failures[item] == failures:
                del self._failures[item]
            if item in self._again:
                self._again.remove(item)
                self.add(item)
            # Handlers that never wait would otherwise starve the event loop.
            if now - yielded > _TURN_SECONDS / self._workers:
                await asyncio.sleep(0)
                yielded = time.monotonic()
        self._workers -= 1
        if self._waiting or self._workers + 1 >= self.limit:
            self._wake.set()

    def _take(self) -> T | None:
        """None if all that were waiting belong to resting groups."""
        self._taken += 1
        while self._waiting:
            backlogs_turn = self._taken % _BACKLOG_SHARE == 0 and self._backlog.groups
            rotation = self._fresh if self._fresh.groups and not backlogs_turn else self._backlog
            item = rotation.pop()
            waiting = self._waiting.get(item)
            if waiting and waiting[0] is rotation:
                del self._waiting[item]
                resting = self._resting.get(self._group(item))
                if resting is None:
                    break
                resting[item] = resting.get(item, True) and rotation is self._backlog
        else:
            return None
        if timer := self._timers.pop(item, None):
            timer.cancel()
        now = self.active[item] = time.monotonic()
        self.metrics.waited(now - waiting[1])
        if self._waiting and self._workers < self.limit:
            self._wake.set()
        return item

    def _rest(self, group: str, seconds: float) -> None:
        def resume() -> None:
            for item, backlog in self._resting.pop(group).items():
                self.add(item, backlog)

        self._resting[group] = {}
        asyncio.get_running_loop().call_later(seconds, resume)

    def _due(self, item: T) -> None:
        del self._timers[item]
        self.add(item, backlog=True)
