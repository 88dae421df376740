import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.scheduling import ClusterPreference as Wants
from federation.api.scheduling import PreferenceSpec
from federation.plan.placement.replicas import MemberReplicas, distribute

EVEN = {"*": Wants(1)}


def share_out(total, wants, running=None, rebalance=False):
    spec = PreferenceSpec("FederatedDeployment", total, rebalance, clusters=wants)
    members = {name: (running or {}).get(name, MemberReplicas()) for name in "abc"}
    return list(distribute(spec, ("ns", "web"), members).values())


@pytest.mark.parametrize(
    ("total", "wants", "running", "rebalance", "expected"),
    [
        (7, EVEN, {}, False, [3, 1, 3]),
        (7, {}, {}, False, [3, 1, 3]),
        (11, {"a": Wants(3), "b": Wants(1)}, {}, False, [9, 2, 0]),
        (5, {"*": Wants(0, 2)}, {}, False, [2, 1, 2]),
        (12, {"a": Wants(5, 0, 3), "*": Wants(1, 1)}, {}, False, [3, 4, 5]),
        (9, EVEN, {"a": MemberReplicas(7)}, False, [7, 1, 1]),
        (9, EVEN, {"a": MemberReplicas(7)}, True, [3, 3, 3]),
        (12, EVEN, {"b": MemberReplicas(0, 1)}, True, [6, 1 + 3, 5]),
        (
            12,
            {"*": Wants(1, 0, 5)},
            {"a": MemberReplicas(4), "b": MemberReplicas(1, 1), "c": MemberReplicas(4)},
            False,
            [5, 1 + 1, 5],
        ),
    ],
)
def test_the_numbers_are_kubefeds(total, wants, running, rebalance, expected):
    assert share_out(total, wants, running, rebalance) == expected


def has(replicas, **obstacles):
    return MemberReplicas(replicas, replicas=replicas, **obstacles)


TO_B = {"a": Wants(1), "b": Wants(9)}


@pytest.mark.parametrize(
    ("total", "wants", "a", "b", "expected"),
    [
        (10, TO_B, has(5), has(5, frozen=True), [5, 5]),
        (10, TO_B, has(5, frozen=True), has(5), [5, 5]),
        (20, TO_B, has(5), has(5, frozen=True), [15, 5]),
        (4, TO_B, has(5), has(5, frozen=True), [0, 5]),
        (10, {"b": Wants(1)}, has(5), has(5, frozen=True), [5, 5]),
        (10, TO_B, has(5), has(5, capacity=2, frozen=True), [8, 5]),
        (20, TO_B, has(5), has(5, refusing=True), [15, 18]),
        (10, TO_B, has(5), has(5), [5, 9]),
        (10, TO_B, has(5), has(9), [1, 9]),
    ],
)
def test_the_total_holds_until_a_member_is_written(total, wants, a, b, expected):
    assert share_out(total, wants, {"a": a, "b": b}, rebalance=True)[:2] == expected


def test_a_pause_alone_moves_nothing():
    wants = {"a": Wants(1), "b": Wants(1), "c": Wants(2)}
    for total in range(30):
        before = share_out(total, wants, rebalance=True)
        for paused in "abc":
            running = {n: has(c, frozen=n == paused) for n, c in zip("abc", before, strict=True)}
            assert share_out(total, wants, running, rebalance=True) == before


counts = st.integers(0, 40)


@settings(derandomize=True, deadline=None)
@given(
    counts, st.lists(st.tuples(st.integers(1, 9), counts), min_size=3, max_size=3), st.booleans()
)
def test_every_replica_is_placed_once_and_then_stays(total, members, rebalance):
    wants = {name: Wants(weight) for name, (weight, _) in zip("abc", members, strict=True)}
    running = {name: MemberReplicas(now) for name, (_, now) in zip("abc", members, strict=True)}
    first = share_out(total, wants, running, rebalance)
    assert sum(first) == total
    assert (
        share_out(
            total, wants, dict(zip("abc", map(MemberReplicas, first), strict=True)), rebalance
        )
        == first
    )


@settings(derandomize=True, deadline=None)
@given(
    counts,
    st.lists(st.tuples(st.integers(1, 9), counts), min_size=3, max_size=3),
    st.dictionaries(st.sampled_from("ab"), st.sampled_from(["frozen", "refusing"])),
    st.booleans(),
)
def test_the_copies_reach_the_total_and_never_dip_below_it(total, members, stuck, rebalance):
    wants = {name: Wants(weight) for name, (weight, _) in zip("abc", members, strict=True)}
    copies = {name: now for name, (_, now) in zip("abc", members, strict=True)}
    for _ in range(3):
        running = {n: has(c, **({stuck[n]: True} if n in stuck else {})) for n, c in copies.items()}
        planned = dict(zip("abc", share_out(total, wants, running, rebalance), strict=True))
        written = planned | {name: copies[name] for name in stuck}
        only_cuts = sum(min(copies[name], written[name]) for name in copies)
        assert only_cuts >= min(total, sum(copies.values()))
        copies = written
    assert sum(copies.values()) == max(total, sum(copies[name] for name in stuck))
