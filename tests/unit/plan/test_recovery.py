"""What a restarted controller takes from the host."""

import pytest

from federation.api.federated import Cause, RemovalHold, State
from federation.api.versions import ClusterVersion, VersionStatus
from federation.plan.decision import UNTOUCHED, Decision
from federation.plan.outcome import Outcome
from federation.plan.placement.selection import ClusterInfo
from federation.plan.recovery import recover
from federation.plan.reports import CopyRecord
from tests.unit.builders import federated

CLUSTERS = {name: ClusterInfo(name) for name in "abc"} | {
    "alias": ClusterInfo("alias", same_as="c")
}
SELECTS_B = Decision(UNTOUCHED, selected=frozenset("b"))
DELETED = {"deletionTimestamp": "now"}


def ours(observed, *members):
    return {"observedGeneration": observed, "placementDigest": "x", "clusters": list(members)}


def kubefeds(observed, *members):
    return {"observedGeneration": observed, "clusters": list(members)}


A = {"name": "a"}


@pytest.mark.parametrize(
    ("status", "metadata", "had_finalizer", "members", "inherited"),
    [
        ({}, {"generation": 1}, True, "", ""),
        (ours(2, A), {}, True, "a", ""),
        (ours(2, {"name": "alias"}, {"name": "unjoined"}), {}, True, "c", ""),
        # Only the current spec can have been written since the last status.
        (ours(1, A), {}, True, "a", ""),
        (ours(1, A), {"generation": 3} | DELETED, True, "a", ""),
        # A spec that we never saw may have gone anywhere, unless there was no finalizer yet.
        (ours(1, A), {"generation": 3}, True, "abc", ""),
        (ours(1, A), {"generation": 4} | DELETED, True, "abc", ""),
        ({}, {}, True, "abc", ""),
        ({}, {}, False, "", ""),
        (kubefeds(2, A), {}, True, "ab", "ab"),
        (kubefeds(1, A), {"generation": 3}, True, "abc", "abc"),
        (ours(2, A | {"selectedBy": "kubefed"}, {"name": "b"}), {}, True, "ab", "a"),
    ],
)
def test_which_members_may_have_a_copy(status, metadata, had_finalizer, members, inherited):
    records = recover(federated(status=status, **metadata), SELECTS_B, CLUSTERS, had_finalizer)
    assert records.keys() == set(members)
    assert {name for name, record in records.items() if record.inherited} == set(inherited)
    assert all(record.expected and not record.unrecorded for record in records.values())


def test_a_resource_that_can_have_no_copies_is_looked_for_nowhere():
    decision = Decision(UNTOUCHED, selected=frozenset("b"), may_have_copies=False)
    assert not recover(federated(status=kubefeds(1), generation=5), decision, CLUSTERS, True)


@pytest.mark.parametrize(
    ("observed", "state", "outcome"),
    [
        (2, "RemovalHeld", Outcome(State.REMOVAL_HELD, "why")),
        (1, "RemovalHeld", None),
        (2, "KubeFedsOwnWord", None),
    ],
)
def test_holds_runs_and_fingerprints_outlast_an_edit_but_outcomes_do_not(observed, state, outcome):
    hold = {"cause": "Drain", "token": "t"}
    member = {"status": state, "message": "why", "hold": hold, "ran": "r", "ranIn": "id"}
    resource = federated(status=ours(observed, A | member | {"health": "Failed"}))
    stored = [ClusterVersion(name, "gen:4", "print") for name in "ab"]
    versions = VersionStatus(template_version="", overrides_version="", cluster_versions=stored)
    assert recover(resource, SELECTS_B, CLUSTERS, True, versions) == {
        "a": CopyRecord(
            outcome=outcome,
            hold=RemovalHold(Cause.DRAIN, "t"),
            ran="r",
            ran_in="id",
            run_failed=True,
            fingerprint="print",
            version="gen:4",
        )
    }
