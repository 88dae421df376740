"""How many requests a member gets at once."""

from types import SimpleNamespace

import pytest

from federation.controllers.sync.pace import Pace
from federation.kube.queue import WorkQueue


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
    queue = WorkQueue("pace", 6)
    member, hub = SimpleNamespace(round_trip=round_trip), SimpleNamespace(turns_under_way=under_way)
    Pace(queue, member, hub)("PATCH", code, 0.01)
    assert queue.limit == limit
