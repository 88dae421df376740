import asyncio
from contextlib import suppress

import pytest

from federation.kube.tasks import FreshRead, Supervisor, backoff, wait_for


@pytest.mark.parametrize(("failures", "most"), [(0, 0.05), (3, 0.4), (10, 30), (10**6, 30)])
def test_backoff_doubles_up_to_its_limit(failures, most):
    assert 0.8 * most <= backoff(failures, longest=30) <= most


async def test_waiting_uses_the_event_up():
    event = asyncio.Event()
    event.set()
    await wait_for(event, None)
    await wait_for(event, 0)
    assert not event.is_set()


async def test_a_replacement_starts_only_when_the_old_task_has_cleaned_up():
    supervisor, steps = Supervisor(), asyncio.Queue()

    def job(name):
        async def run():
            steps.put_nowait(f"{name} starts")
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.01)
                steps.put_nowait(f"{name} ends")

        return run

    async with asyncio.timeout(10), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(supervisor.run())
        supervisor.start("job", job("first"))
        assert await steps.get() == "first starts"
        supervisor.start("job", job("skipped"))
        await asyncio.sleep(0)
        supervisor.start("job", job("last"))
        assert [await steps.get(), await steps.get()] == ["first ends", "last starts"]
        supervisor.start("other", job("stopped in time"))
        supervisor.stop("other")
        running.cancel()
    assert (steps.get_nowait(), steps.empty()) == ("last ends", True)


async def test_a_task_is_stopped_even_as_its_own_timeout_expires():
    supervisor, ended = Supervisor(), asyncio.Event()

    async def job():
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    asyncio.get_running_loop().call_soon(supervisor.stop, "job")
                    await asyncio.Event().wait()
            await asyncio.Event().wait()
        finally:
            ended.set()

    supervisor.start("job", job)
    async with asyncio.timeout(10), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(supervisor.run())
        await ended.wait()
        running.cancel()


async def test_a_failure_ends_every_task():
    supervisor, never = Supervisor(), asyncio.Future()

    async def wait():
        await never

    async def fail():
        raise RuntimeError("a bug")

    supervisor.start("waits", wait)
    supervisor.start("fails", fail)
    with pytest.raises(ExceptionGroup) as raised:
        await supervisor.run()
    assert (str(raised.value.exceptions[0]), never.cancelled()) == ("a bug", True)


class Reads:
    """Each read waits for the test to give it its result."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self._shared = FreshRead(self._read)

    def ask(self):
        return asyncio.create_task(self._shared())

    async def _read(self):
        self.begun.put_nowait(result := asyncio.Future())
        return await result


async def test_a_read_under_way_is_too_old_and_the_next_is_shared():
    reads = Reads()
    early = reads.ask()
    first = await reads.begun.get()
    late = [reads.ask(), reads.ask()]
    await asyncio.sleep(0)
    first.set_result("old")
    (await reads.begun.get()).set_result("new")
    assert await asyncio.gather(early, *late) == ["old", "new", "new"]
    assert reads.begun.empty()


async def test_a_failure_is_shared_but_not_kept():
    reads = Reads()
    callers = [reads.ask(), reads.ask()]
    (await reads.begun.get()).set_exception(error := OSError())
    assert await asyncio.gather(*callers, return_exceptions=True) == [error, error]
    again = reads.ask()
    (await reads.begun.get()).set_result("fine")
    assert await again == "fine"


async def test_a_cancelled_reader_leaves_the_others_a_read_of_their_own():
    reads = Reads()
    leaver, stayer = reads.ask(), reads.ask()
    await reads.begun.get()
    leaver.cancel()
    (await reads.begun.get()).set_result("fine")
    assert await stayer == "fine"
