"""How many requests a member gets at once."""

from types import SimpleNamespace

import pytest

from federation.kube.clock import Clock
from federation.kube.queue import WorkQueue
from federation.member.limiter import ConcurrencyLimiter, FleetLoad


@pytest.mark.parametrize(
    ("round_trip", "under_way", "code", "limit"),
    [
        (0, 0, 200, 6),
        (0.1, 0, 200, 46),
        (1, 0, 200, 64),
        (0.1, 236, 200, 20),
        (0.1, 5000, 200, 6),
        (0.1, 0, 429, 3),
    ],
)
def test_the_limit_follows_distance_the_fleet_and_overload(round_trip, under_way, code, limit):
    queue = WorkQueue("test", 6)
    member, load = SimpleNamespace(round_trip=round_trip), FleetLoad()
    load.add(under_way)
    ConcurrencyLimiter(queue, member, load, Clock())("PATCH", code, 0.01)
    assert queue.limit == limit
