"""Which removals the deletion budget lets go."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.cluster import BudgetStatus
from federation.api.config import DeletionBudget
from federation.api.federated import Cause, Federated, RemovalHold
from federation.api.shards import ALL_SHARDS, ShardSet, shards_for
from federation.objects import ResourceType
from federation.plan.budget import Removal, countable, predict_holds, submit, tally_of
from federation.plan.decide import decide
from federation.plan.decision import UNTOUCHED, DeletedWith, PlanInput
from federation.plan.holds import covers, outlasts
from federation.plan.intents import Remove
from federation.plan.placement.selection import ClusterInfo

START = datetime(2030, 1, 1, tzinfo=UTC)
DELETED, WITH_NAMESPACE, EDITED, NARROWED, LABELS, DRAIN = Cause
DEFAULTS = DeletionBudget()


def some(count, cause=LABELS, namespace="a", data=False):
    return [Removal(f"{cause}{namespace}{data}{n}", namespace, cause, data) for n in range(count)]


def after(removals, status=None, seconds=0, copies=1000, limits=DEFAULTS):
    tally = tally_of(removals, [], copies, ALL_SHARDS, "")
    return submit(status or BudgetStatus(), tally, limits, START + timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("limits", "copies", "going", "held"),
    [
        ({}, 100, some(25), []),
        ({}, 100, [], some(26)),
        ({}, 100, [], some(13) + some(13, NARROWED, "b")),
        ({}, 100, [], some(26, EDITED)),
        ({}, 100, [], some(13) + some(13, EDITED, "")),
        ({}, 200, some(25) + some(25, EDITED) + some(25, EDITED, "b"), []),
        ({}, 200, some(2, EDITED, "b"), some(26, EDITED)),
        ({}, 2000, some(1000, DELETED), some(26)),
        # Most of a member.
        ({}, 5, some(5), []),
        ({}, 6, [], some(6)),
        ({}, 20, some(10), []),
        ({}, 20, [], some(11)),
        ({}, 9, [], some(3, EDITED) + some(3, EDITED, "b")),
        ({}, 20, some(20, DELETED), []),
        # Data.
        ({}, 100, [], some(1, data=True) + some(2, namespace="b")),
        ({}, 100, some(2, EDITED, "b"), some(1, EDITED, data=True) + some(2, EDITED)),
        ({"indirect_removals": 1000}, 100, [], some(1, DRAIN, data=True)),
        ({}, 100, some(1, DELETED, data=True), []),
        ({}, 100, some(2, WITH_NAMESPACE), some(1, WITH_NAMESPACE, data=True)),
        # Other limits.
        ({"indirect_removals": 0}, 100, [], some(1)),
        ({"direct_removals_per_minute": 2}, 100, some(2, DELETED), []),
        ({"direct_removals_per_minute": 2}, 100, some(25), some(3, DELETED)),
        (
            {"direct_removals_per_minute": 2},
            100,
            some(2, WITH_NAMESPACE),
            some(1, WITH_NAMESPACE, data=True),
        ),
    ],
)
def test_a_change_goes_or_is_held_whole(limits, copies, going, held):
    limits = DeletionBudget(**limits)
    assert predict_holds(BudgetStatus(), going + held, [], copies, limits, START) == set(held)


@pytest.mark.parametrize(
    ("held", "later", "joins"),
    [
        (some(1), some(1, namespace="b"), True),
        (some(1, DRAIN), some(1, NARROWED, "b"), True),
        (some(1), some(1, EDITED), False),
        (some(1, EDITED), some(1, EDITED), True),
        (some(1, EDITED), some(1, EDITED, "b"), False),
        (some(1, NARROWED), some(1, NARROWED), True),
        (some(1, NARROWED), some(1, NARROWED, "b"), False),
        (some(1), some(1, DELETED), False),
    ],
)
def test_a_hold_stops_the_rest_of_its_slip_and_no_other_team(held, later, joins):
    assert bool(predict_holds(BudgetStatus(), later, held, 100, DEFAULTS, START)) is joins


@pytest.mark.parametrize(
    ("cause", "seconds", "goes"),
    [(LABELS, 599, False), (LABELS, 600, True), (DELETED, 59, False), (DELETED, 60, True)],
)
def test_changes_close_together_add_up(cause, seconds, goes):
    limits = DeletionBudget(25, 25)
    first = after(some(20, cause), limits=limits)
    assert first.granted
    assert bool(after(some(6, cause), first, seconds, limits=limits).granted) is goes


def test_a_member_is_not_emptied_in_small_steps():
    status, copies = None, 20
    for step in range(20):
        status = after(some(1, EDITED, f"team-{step}"), status, step, copies)
        copies -= bool(status.granted)
    assert copies == 10


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from("abcdef"), st.sampled_from(Cause), st.integers(0, 15)),
        max_size=40,
    ),
    st.permutations(["x", "y", "z"]),
)
def test_replicas_reach_the_verdict_of_one(drawn, replicas):
    removals = [Removal(str(n), ns, cause, not die) for n, (ns, cause, die) in enumerate(drawn)]
    removals, limits = countable(removals, []), DeletionBudget(8, 8)
    status = BudgetStatus()
    for replica in replicas:
        assert status.round == 0
        share = shards_for(replica, replicas)
        own = [each for each in removals if share.owns(each.namespace)]
        status = submit(status, tally_of(own, [], 10, share, ""), limits, START)
    assert status == after(removals, copies=30, limits=limits)


def test_a_round_waits_for_a_current_tally_of_every_shard():
    low, high = ShardSet(2**100 - 1), ShardSet(ALL_SHARDS.bits - 2**100 + 1)
    status = BudgetStatus()
    for share, seen in (low, "old"), (high, "new"), (high, "new"), (ShardSet(1), "new"):
        status = submit(status, tally_of(some(1), [], 50, share, seen), DEFAULTS, START)
        assert status.round == 0
    status = submit(status, tally_of(some(2), [], 50, low, "new"), DEFAULTS, START)
    assert (status.round, status.tallies, status.spent[0].removals) == (1, [], {"member": 3})


def resource(placement, **metadata):
    body = {
        "metadata": {"name": "n", "namespace": "n", **metadata},
        "spec": {"placement": placement},
    }
    return msgspec.json.decode(msgspec.json.encode(body), type=Federated)


NOWHERE, ALL = {"clusters": []}, {"clusterSelector": {}}
PROD = {"clusterSelector": {"matchLabels": {"env": "prod"}}}
GOING = resource(ALL, deletionTimestamp="now")
SCHEDULE = b'{"schedule": {"replicas": {"other": 1}, "placementDigest": ""}}'
SCHEDULED_ELSEWHERE = msgspec.structs.replace(resource(NOWHERE), status=msgspec.Raw(SCHEDULE))


@pytest.mark.parametrize(
    ("owner", "namespace", "relabelled", "others", "cause"),
    [
        (resource(NOWHERE), ALL, True, {}, EDITED),
        (resource(PROD), ALL, False, {}, EDITED),
        (resource(PROD), ALL, True, {}, LABELS),
        (resource(ALL), NOWHERE, True, {}, NARROWED),
        (resource(ALL), PROD, False, {}, NARROWED),
        (resource(ALL), PROD, True, {}, LABELS),
        (
            resource(NOWHERE),
            ALL,
            False,
            {"clusters": {"m": ClusterInfo("m", draining=True)}},
            DRAIN,
        ),
        (SCHEDULED_ELSEWHERE, PROD, True, {"has_preference": True}, LABELS),
        (SCHEDULED_ELSEWHERE, ALL, True, {"has_preference": True}, EDITED),
        (GOING, ALL, True, {}, DELETED),
        (GOING, ALL, True, {"deleted_with": DeletedWith.NAMESPACE}, WITH_NAMESPACE),
    ],
)
def test_a_removal_names_its_cause(owner, namespace, relabelled, others, cause):
    facts = {
        "clusters": {"m": ClusterInfo("m")},
        "namespace": resource(namespace),
        "schemas": None,
    } | others
    situation = PlanInput("", ResourceType("", "v1", "configmaps", "ConfigMap"), **facts)
    assert decide(owner, situation).intent_for("m", relabelled).cause is cause


@pytest.mark.parametrize(
    ("cause", "intent", "owner", "selected", "lasts"),
    [
        (LABELS, Remove({}, EDITED), resource(PROD), False, True),
        (LABELS, UNTOUCHED, resource(PROD), False, True),
        (LABELS, UNTOUCHED, resource(PROD), True, False),
        (LABELS, Remove({}, DELETED), GOING, False, False),
        (WITH_NAMESPACE, UNTOUCHED, GOING, True, True),
    ],
)
def test_what_ends_a_hold(cause, intent, owner, selected, lasts):
    assert outlasts(RemovalHold(cause, "t"), intent, owner.deleting, selected) is lasts


@pytest.mark.parametrize(
    ("removal", "covered"),
    [
        (Removal("", "", EDITED), True),
        (Removal("", "", LABELS), True),
        (Removal("", "", DRAIN), False),
        (Removal("", "", EDITED, data=True), False),
        (Removal("", "", EDITED, recreate=True), False),
    ],
)
def test_an_approval_is_for_what_the_hold_says(removal, covered):
    assert covers(RemovalHold(EDITED, "t"), removal) is covered
