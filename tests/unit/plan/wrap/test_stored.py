"""What an input leaves out of a federated resource, and what it drops."""

import msgspec
import pytest

from federation.plan.wrap.policy import Policy
from federation.plan.wrap.stored import left_out, update

MARK = "federation.k8s.io/protected"


def body(annotations=None, **spec):
    return {"metadata": {"annotations": annotations} if annotations else {}, "spec": spec}


LIVE = body({MARK: "true"}, template=1, overrides=[1])
NEW = body({MARK: "true"}, template=2, overrides=[1])
BARE = body(template=2)
DROPS = body({MARK: None}, template=2, overrides=None)


@pytest.mark.parametrize(
    ("given", "dry_run", "sent", "result", "shared"),
    [
        pytest.param(BARE, BARE, NEW, NEW, False, id="our own fields are repeated"),
        pytest.param(BARE, NEW, BARE, NEW, False, id="another tool's are not taken over"),
        pytest.param(DROPS, BARE, BARE, BARE, False, id="null drops ours"),
        pytest.param(DROPS, NEW, BARE, BARE, True, id="null drops another tool's"),
        pytest.param(NEW, NEW | {"spec": LIVE["spec"]}, NEW, NEW, True, id="given replaces whole"),
    ],
)
def test_an_update(given, dry_run, sent, result, shared):
    made = update(given, LIVE, dry_run)
    assert (made.body, made.result, made.shared) == (sent, result, shared)


def test_only_what_is_not_mentioned_is_left_out():
    assert left_out(BARE, LIVE) == ("spec.overrides", MARK)
    assert left_out(DROPS, LIVE) == ()


FOR_JOBS = {"overrides": [{"clusterName": "a", "merge": {"k": 1}, "target": {"kind": "Job"}}]}


@pytest.mark.parametrize(
    ("policy", "kind", "spec"),
    [
        ({}, "Secret", {}),
        ({"overrides": []}, "Secret", {"overrides": None}),
        (FOR_JOBS, "Secret", {"overrides": None}),
        (FOR_JOBS, "Namespace", {}),
        ({"rollout": None, "substitute": False}, "Job", {"rollout": None, "substitute": None}),
        ({"rollout": {}}, "Job", {"rollout": {}}),
        ({"retainReplicas": False}, "Job", {"retainReplicas": None}),
    ],
)
def test_a_policy_drops_only_what_it_mentions(policy, kind, spec):
    assert msgspec.convert(policy, Policy).spec_for(kind, "shop", "a") == spec
