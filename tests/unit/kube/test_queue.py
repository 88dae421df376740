"""The work queue."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from federation.kube import queue as queue_module
from federation.kube.queue import WorkQueue


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.001)


async def settle():
    """Lets every task that can run do so."""
    for _ in range(20):
        await asyncio.sleep(0)


class Handler:
    """Notes each item. Unless `at_once`, it goes on until told to `finish` that item."""

    def __init__(self, at_once=False):
        self.seen = []
        self._at_once = at_once
        self._running = {}

    async def __call__(self, item):
        assert item not in self._running
        self.seen.append(item)
        if not self._at_once:
            self._running[item] = asyncio.Event()
            await self._running[item].wait()

    async def finish(self, item):
        self._running.pop(item).set()
        await settle()


@asynccontextmanager
async def running(queue, handle):
    task = asyncio.create_task(queue.run(handle))
    await settle()
    try:
        yield handle
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def order_of(queue):
    async with running(queue, Handler(at_once=True)) as handler:
        await until(lambda: queue.idle)
    return handler.seen


async def test_an_item_waits_once_however_often_it_is_added():
    queue = WorkQueue("test", 1)
    for item in "abab":
        queue.add(item)
    assert await order_of(queue) == ["a", "b"]


async def test_an_item_added_while_handled_comes_again_afterwards():
    queue = WorkQueue("test", 4)
    queue.add("a")
    async with running(queue, Handler()) as handler:
        queue.add("a")
        queue.add("a")
        await settle()
        assert handler.seen == ["a"]
        await handler.finish("a")
        await handler.finish("a")
        assert (handler.seen, queue.idle) == (["a", "a"], True)


async def test_groups_take_turns():
    queue = WorkQueue("test", 1, lambda item: item[0])
    for item in ("a1", "a2", "a3", "b1", "c1", "b2"):
        queue.add(item)
    assert await order_of(queue) == ["a1", "b1", "c1", "a2", "b2", "a3"]


async def test_fresh_items_go_first_and_can_leave_the_backlog():
    queue = WorkQueue("test", 1)
    for item in "abc":
        queue.add(item, backlog=True)
    queue.add("d")
    queue.add("c")
    queue.add("d", backlog=True)
    assert await order_of(queue) == ["d", "c", "a", "b"]


async def test_the_backlog_is_not_starved():
    queue = WorkQueue("test", 1)
    queue.add("old", backlog=True)
    for number in range(100):
        queue.add(number)
    assert (await order_of(queue)).index("old") < 10


async def test_the_limit_holds_and_can_change():
    queue = WorkQueue("test", 2)
    for item in "abcdefg":
        queue.add(item)
    async with running(queue, Handler()) as handler:
        assert list(queue.active) == ["a", "b"]
        queue.limit = 1
        await handler.finish("a")
        assert list(queue.active) == ["b"]
        queue.limit = 3
        await handler.finish("b")
        assert list(queue.active) == ["c", "d", "e"]


async def test_a_stuck_item_holds_up_no_other():
    queue = WorkQueue("test", 2)
    queue.add("stuck")
    async with running(queue, Handler()) as handler:
        for item in "ab":
            queue.add(item)
            await settle()
            await handler.finish(item)
        assert handler.seen == ["stuck", "a", "b"]


async def test_the_shorter_delay_counts():
    queue = WorkQueue("test", 1)
    async with running(queue, Handler(at_once=True)) as handler:
        for item, delay in ("later", 3600), ("a", 3600), ("a", 0), ("a", 3600):
            queue.add_after(item, delay)
        await until(lambda: handler.seen)
    assert handler.seen == ["a"]


async def test_backoff_grows_with_failures_and_ends_with_a_success(monkeypatch):
    counts, outcomes = [], ["raise", "retry", "retry", "succeed", "retry", "succeed"]
    monkeypatch.setattr(queue_module, "backoff", lambda failures, _: counts.append(failures) or 0)
    queue = WorkQueue("test", 1)

    async def handle(item):
        match outcomes.pop(0):
            case "raise":
                raise RuntimeError("a bug in a handler must not end the queue")
            case "retry":
                queue.retry(item)

    async with running(queue, handle):
        for left in (2, 0):
            queue.add("a")
            await until(lambda left=left: len(outcomes) == left and queue.idle)
    assert counts == [0, 1, 2, 0]


async def test_a_queue_can_run_again_after_being_cancelled():
    queue = WorkQueue("test", 1)
    queue.add("interrupted")
    queue.add("waiting")
    async with running(queue, Handler()):
        queue.add("interrupted")
    queue.add("interrupted")
    assert set(await order_of(queue)) == {"waiting", "interrupted"}


async def test_handlers_that_never_wait_leave_the_event_loop_turns():
    queue, stop = WorkQueue("test", 1), asyncio.Event()

    async def handle(count):
        if not stop.is_set() and count < 10**6:
            queue.add(count + 1)
        last[0] = count

    last = [0]
    queue.add(0)
    async with running(queue, handle):
        stop.set()
    assert 0 < last[0] < 10**6


@pytest.fixture
def cpu(monkeypatch):
    """The queue's clocks, which move only when the test adds to this."""
    spent = [0.0]
    clocks = SimpleNamespace(monotonic=lambda: spent[0], thread_time=lambda: spent[0])
    monkeypatch.setattr(queue_module, "time", clocks)
    return spent


async def test_a_group_that_held_the_event_loop_rests_while_others_go_on(cpu):
    queue, seen = WorkQueue("test", 1, lambda item: item[0]), []

    async def handle(item):
        seen.append(item)
        cpu[0] += 0.2 * (item == "a1")

    for item in "a1", "a2", "b1", "b2", "b3":
        queue.add(item)
    async with running(queue, handle):
        await until(lambda: queue.idle)
    assert seen == ["a1", "b1", "b2", "b3", "a2"]


async def test_the_work_of_other_tasks_makes_no_group_rest(cpu):
    queue = WorkQueue("test", 1)
    queue.add("a")
    queue.add("b")
    async with running(queue, Handler()) as handler:
        cpu[0] += 1000
        await handler.finish("a")
    assert handler.seen == ["a", "b"]
