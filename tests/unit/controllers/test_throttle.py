"""When status and version writes give way to copies."""

from types import SimpleNamespace

import pytest

from federation.controllers.sync import courtesy


@pytest.mark.parametrize(
    ("burst", "then", "waiting", "yields"),
    [
        (5, 0, 0, True),
        (5, 1, 500, False),
        (15, 0, 99, False),
        (15, 0, 100, True),
        (65, 0, 500, False),
    ],
)
async def test_a_crowded_namespace_yields_longest(monkeypatch, burst, then, waiting, yields):
    clock, pauses = SimpleNamespace(now=1000), []

    async def sleep(seconds):
        pauses.append(seconds)

    polite = courtesy.Courtesy()
    monkeypatch.setattr(courtesy, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(courtesy, "asyncio", SimpleNamespace(sleep=sleep))
    for _ in range(burst):
        clock.now += 1
        polite.notice_burst()
    clock.now += then
    await polite.give_way(waiting)
    assert bool(pauses) == yields
