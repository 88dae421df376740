"""The budget as the workers of one member apply it, with their caches filled by hand."""

import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api import markers
from federation.api.cluster import (
    BudgetStatus,
    Cluster,
    HeldRemovals,
    KubeFedClusterSpec,
    SecretRef,
)
from federation.api.config import ConfigSpec, DeletionBudget
from federation.api.federated import Cause, RemovalHold
from federation.api.settings import Settings
from federation.api.shards import shards_for
from federation.clusters.connection import ClusterConnection
from federation.kube.clock import Clock
from federation.kube.informer import Informer
from federation.member.cache import MemberCache
from federation.member.host import Assignment, WorkerOptions
from federation.member.worker import MemberWorker
from federation.objects import CONFIG_MAPS, Metadata
from federation.plan.budget import Removal, predict_holds
from federation.plan.holds import UNJUDGED, held_removals
from federation.plan.intents import Remove
from federation.plan.names import CopyId
from federation.plan.outcome import GONE
from federation.plan.reports import UNRECORDED, CopyRecord
from tests.unit.builders import CLAIMS, EDITED, ORDERED, US, copy, stamp, write

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LIMITS = DeletionBudget(indirect_removals=4)
RECORDED = CopyRecord()


class Replica:
    """One replica's worker, and its part of the member's status."""

    def __init__(self, cluster, shards):
        self.shards, self.published, self.time = shards, None, 0
        config = ConfigSpec(deletion_budget=LIMITS)
        clock, given = (
            Clock(lambda: self.time, lambda: NOW),
            Settings("system", config, shards=shards),
        )
        options = WorkerOptions(US, given, clock, {}, Mock(), Mock(), Mock(), self, Mock())
        connection = ClusterConnection(cluster, None, config.cluster_health_check)
        self.worker = MemberWorker(connection, options)
        self.cache = MemberCache(None, "", options, self.worker)
        self.worker.store.connect(connection, self.cache)
        for type_ in CONFIG_MAPS, CLAIMS:
            self.cache.informers[type_.name] = Informer(None, None)
            self.cache.informers[type_.name].synced = True

    def held(self, _name):
        return self.published

    def hold(self, _name, held):
        self.published = held

    async def store_budget(self, cluster, budget):
        cluster.status.deletion_budget = budget
        return True


class Member:
    def __init__(self, replicas="x"):
        self.cluster = Cluster(Metadata("m"), KubeFedClusterSpec("127.0.0.1", SecretRef("m")))
        self.replicas = [Replica(self.cluster, shards_for(name, replicas)) for name in replicas]
        self.states = {}

    def assign(self, name, intent, namespace="a", type_=CONFIG_MAPS, record=RECORDED):
        replica = next(each for each in self.replicas if each.shards.owns(namespace))
        id_, known = CopyId(type_.name, (namespace, name)), self.states.get(name)
        owner = SimpleNamespace(metadata=Metadata(name, namespace, name, generation=2))
        owner = known.assignment.owner if known else owner
        replica.cache.informers[type_.name].record_write(copy(id_.key, name, stamp=stamp(uid=name)))
        selected = not isinstance(intent, Remove)
        replica.worker.assign(Assignment(id_, type_, owner, intent, selected), record, edited=True)
        self.states[name] = replica.worker.store.get(id_)

    def fill(self, count):
        for number in range(count):
            self.assign(f"stays-{number}", write(), f"team-{number}")
        return self

    def judge(self):
        """Returns the names of the copies that may go, and of those that are held."""

        async def rounds():
            for replica in self.replicas * 3:
                await replica.worker.budget.reconcile(replica.cache)

        asyncio.run(rounds())
        removals = {name: state.removal for name, state in self.states.items()}
        allowed = {name for name, each in removals.items() if each.allowed}
        return allowed, {name for name, each in removals.items() if each.hold}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from("abcd"), st.sampled_from(Cause), *[st.integers(0, 9)] * 2),
        max_size=14,
    ),
    st.integers(0, 20),
    st.sampled_from(["x", "xy", "zyx"]),
)
def test_any_number_of_replicas_holds_what_a_preview_foresees(drawn, staying, replicas):
    member, removals = Member(replicas).fill(staying), []
    for number, (namespace, cause, is_plain, is_recorded) in enumerate(drawn):
        type_, record = CONFIG_MAPS if is_plain else CLAIMS, RECORDED if is_recorded else UNRECORDED
        member.assign(str(number), Remove({}, cause), namespace, type_, record)
        removals.append(
            Removal(str(number), namespace, cause, not is_plain, unrecorded=not is_recorded)
        )
    foreseen = predict_holds(BudgetStatus(), removals, [], staying + len(drawn), LIMITS, NOW)
    assert member.judge()[1] == {each.uid for each in foreseen}


@pytest.fixture
def holding():
    member = Member().fill(20)
    for name in "abcde":
        member.assign(name, EDITED)
    assert member.judge() == (set(), set("abcde"))
    return member


def test_an_approval_on_the_member_lets_the_whole_hold_go(holding):
    annotations = holding.cluster.metadata.annotations
    annotations[markers.APPROVE_REMOVALS] = "another token"
    assert holding.judge() == (set(), set("abcde"))
    annotations[markers.APPROVE_REMOVALS] = holding.replicas[0].published.token
    assert holding.judge() == (set("abcde"), set())


def test_an_approval_of_a_smaller_set_lets_nothing_go(holding):
    token = holding.replicas[0].published.token
    holding.assign("f", EDITED)
    assert holding.judge() == (set(), set("abcdef"))
    holding.cluster.metadata.annotations[markers.APPROVE_REMOVALS] = token
    assert holding.judge() == (set(), set("abcdef"))


def test_an_approval_on_an_owner_lets_only_its_own_copy_go(holding):
    tokens = ",".join(holding.states[name].removal.hold.token for name in "ab")
    for name in "ac":
        owner = holding.states[name].assignment.owner
        owner.metadata.annotations[markers.APPROVE_REMOVALS] = tokens
    assert holding.judge() == ({"a"}, set("bcde"))


def test_a_hold_ends_when_the_copy_is_wanted_or_its_owner_is_deleted(holding):
    holding.assign("a", write())
    holding.states["b"].assignment.owner.metadata.deletion_timestamp = "now"
    holding.assign("b", ORDERED)
    assert holding.judge() == (set(), set("cde"))


def test_a_removal_that_was_called_off_is_judged_again():
    member = Member().fill(20)
    for name in "abc":
        member.assign(name, EDITED)
    assert member.judge() == (set("abc"), set())
    for intent in write(), EDITED:
        for name in "abc":
            member.assign(name, intent)
    assert member.judge() == (set(), set("abc"))


@pytest.mark.parametrize(("counted", "allowed", "held"), [(1, "b", "a"), (2, "", "ab")])
def test_after_a_restart_a_hold_that_no_owner_names_is_made_again(counted, allowed, held):
    member, hold = Member().fill(20), RemovalHold(Cause.RESOURCE_EDITED, "t")
    member.cluster.status.held_removals = HeldRemovals(counted, held_removals([hold]).token)
    member.replicas[0].published = UNJUDGED
    member.assign("a", EDITED, record=CopyRecord(hold=hold))
    member.assign("b", EDITED, "other")
    assert member.judge() == (set(allowed), set(held))


def test_nothing_is_judged_until_kubefeds_copies_have_been_read():
    member = Member().fill(20)
    member.assign("ours", EDITED)
    member.assign("kubefeds", EDITED, record=CopyRecord(inherited=True))
    cache, unread = member.replicas[0].cache, member.states["kubefeds"]
    cache.forget(CONFIG_MAPS.name, cache.get(unread.assignment.id))
    assert member.judge() == (set(), set())
    unread.settle(GONE)
    assert member.judge() == ({"ours"}, set())


@pytest.mark.parametrize(("planned", "listed"), [(False, True), (True, False)])
async def test_nothing_is_judged_until_every_owner_is_planned_and_every_type_listed(
    planned, listed
):
    member = Member().fill(20)
    member.assign("a", EDITED)
    (replica,), state = member.replicas, member.states["a"]
    gate, is_planned = replica.worker.budget, replica.worker.store.options.owners.is_planned
    is_planned.return_value, replica.cache.discovery.current = planned, listed or None
    assert gate.permit(replica.cache, state, Removal("a", "a", Cause.RESOURCE_EDITED))
    replica.time = 60
    running = asyncio.create_task(gate.run(replica.cache))
    async with asyncio.timeout(10):
        while is_planned.call_count < 3 and not state.removal.allowed:  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert not state.removal.allowed
        is_planned.return_value = replica.cache.discovery.current = True
        while not state.removal.allowed:  # noqa: ASYNC110
            await asyncio.sleep(0)
    running.cancel()
