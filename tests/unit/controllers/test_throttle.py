"""When status and version writes give way to copies."""

import pytest

from federation.controllers.throttle import StatusThrottle
from federation.kube.clock import Clock
from federation.member.limiter import FleetLoad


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
def test_the_namespace_with_the_backlog_waits_longest(burst, then, waiting, yields):
    load = FleetLoad()
    for second in range(1, burst + 1):
        load.note_burst(1000 + second)
    assert StatusThrottle(load, Clock(lambda: 1000 + burst + then)).is_active(waiting) == yields


def test_five_health_changes_are_written_at_once_and_then_one_in_five_seconds():
    class Resource:
        pass

    now, resource, delays = 1000, Resource(), []
    throttle = StatusThrottle(FleetLoad(), Clock(lambda: now))
    for _ in range(8):
        delays.append(round(throttle.health_delay(resource), 1))
        now += delays[-1] + 0.001
    assert delays == [0.1] * 5 + [4.5, 5, 5]
