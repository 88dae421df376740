"""What the workers count. No label takes a value per object."""

from collections.abc import Iterator

from prometheus_client import Counter, Metric
from prometheus_client.core import HistogramMetricFamily

from federation.kube.metrics import Durations

ADOPTIONS = Counter("federation_adoptions", "Existing objects adopted.", ["cluster"])
RELEASES = Counter("federation_releases", "Copies released and left running.", ["cluster"])
DELETIONS = Counter("federation_deletions", "Copies deleted.", ["cluster"])
FIELD_CONFLICTS = Counter(
    "federation_field_conflicts", "Repairs of a copy that is being fought over.", ["cluster"]
)

propagation_delay = Durations()
dispatch_seconds = {action: Durations() for action in ("create", "update", "delete")}

_PER_MEMBER = ADOPTIONS, RELEASES, DELETIONS, FIELD_CONFLICTS


def add_member(name: str) -> None:
    """A series that starts at zero lets `increase()` see its first step."""
    for counter in _PER_MEMBER:
        counter.labels(name)


def drop_member(name: str) -> None:
    for counter in _PER_MEMBER:
        counter.remove(name)


def histograms() -> Iterator[Metric]:
    delay = HistogramMetricFamily(
        "federation_propagation_delay_seconds", "From seeing an edit to having written a copy."
    )
    propagation_delay.add_to(delay, [])
    dispatch = HistogramMetricFamily(
        "dispatch_operation_duration_seconds", "Time for a write to a member.", labels=["action"]
    )
    for action, durations in dispatch_seconds.items():
        durations.add_to(dispatch, [action])
    yield from (delay, dispatch)
