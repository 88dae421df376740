"""Status fits in an object, however many members fail and however much they say."""

import msgspec
import pytest

from federation.api.federated import Health, MemberStatus, State, Status
from federation.plan.decision import UNTOUCHED, Decision
from federation.plan.status import summarize

# etcd takes 1.5 MiB, and the largest ConfigMap needs 1 MiB of that for its template.
ROOM = 2**19
NAMES = [f"{number:03}".ljust(63, "m") for number in range(500)]


def summary(message, remote_status=None, previous=None):
    entries = [
        MemberStatus(name, State.UPDATE_FAILED, message, remote_status, health=Health.FAILED)
        for name in NAMES
    ]
    decision = Decision(UNTOUCHED, selected=frozenset(NAMES), reports_health=True)
    return summarize(previous or Status(), 1, decision, entries, "later" if previous else "now")


def stored_size(status):
    """Go spells each of these characters as six."""
    encoded = msgspec.json.encode(status)
    return len(encoded) + 5 * sum(encoded.count(character) for character in b"<>&")


@pytest.mark.parametrize("text", ["denied ", "拒否", '"', "<nil>", "<", "\x1b"])
@pytest.mark.parametrize(
    "remote_status", [None, {"message": "x" * 5000}], ids=["plain", "collected"]
)
def test_500_long_failures_fit(text, remote_status):
    status = summary(text * 10_000, remote_status)
    assert stored_size(status) < ROOM
    assert [(entry.name, entry.status) for entry in status.clusters] == [
        (name, "UpdateFailed") for name in NAMES
    ]
    assert all(entry.message.startswith(text) for entry in status.clusters)


def test_a_status_that_was_cut_is_not_written_again():
    first = summary("denied " * 10_000)
    assert summary("denied " * 10_000, previous=first) == first
