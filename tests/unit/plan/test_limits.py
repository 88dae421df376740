"""What one resource may cost, and what becomes of one that would cost more."""

import json

import msgspec
import pytest

from federation.api.federated import Spec, State, read_federated
from federation.objects import ResourceType
from federation.plan.copy import fieldsets
from federation.plan.copy.managed_fields import FieldsEntry, conflicting_fields, take_over
from federation.plan.copy.prune import prune
from federation.plan.errors import PlanError
from federation.plan.intents import Body, Hold
from federation.plan.limits import read_within_limits
from federation.plan.placement.selection import ClusterInfo
from federation.plan.render.merge import Schema
from federation.plan.render.template import Renderer
from federation.plan.render.work_limit import WorkLimit

PODS = ResourceType("", "v1", "pods", "Pod")
KEYED = Schema({"env": Schema(keys={"name": None})})
NAME = "${cluster.name}"
DOWN = Hold(State.CLUSTER_NOT_READY)


def rendered(members=1, schemas=lambda *_: KEYED, outage=lambda _: None, work=None, **spec):
    work = work or WorkLimit()
    renderer = Renderer(msgspec.convert(spec, Spec), PODS, ("ns", "a"), "u", schemas, work=work)
    clusters = [ClusterInfo(f"m{n}", {"half": str(n % 2), "id": str(n)}) for n in range(members)]
    return renderer.render_all(clusters, outage)


def env(count):
    return [{"name": f"V{n}", "value": "x"} for n in range(count)]


def everywhere(**override):
    return {"clusterSelector": {}, **override}


def nested(depth, value, key="a"):
    for _ in range(depth):
        value = {key: value}
    return value


def selector(terms):
    return {"matchExpressions": [{"key": "k", "operator": "NotIn", "values": ["v"] * (terms - 1)}]}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"template": {"a": [0] * 200_000}}, "200,000 values"),
        ({"template": nested(95, [0] * 21_000)}, "200,000 values"),
        ({"template": nested(101, 0)}, "deeper than 100"),
        ({"placement": {"clusterSelector": selector(5001)}}, "5,000 keys"),
        ({"overrides": [{"clusterSelector": selector(6)}] * 1000}, "5,000 keys"),
        ({"rollout": {"waves": [{"clusterSelector": selector(5001)}]}}, "5,000 keys"),
    ],
)
def test_a_spec_past_a_limit_is_refused(spec, words):
    with pytest.raises(PlanError, match=words):
        read_within_limits(read_federated(json.dumps({"metadata": {}, "spec": spec}).encode()))


@pytest.mark.parametrize("change", [{"value": "y"}, {"$patch": "delete"}])
def test_merges_cost_their_own_size_and_not_that_of_the_list(change):
    def steps(entries, merges):
        work = WorkLimit()
        listed = [
            everywhere(
                merge={"env": [{"name": f"V{n}", **change}]}, clusterOverrides=[{"path": "/other"}]
            )
            for n in range(merges)
        ]
        [body] = rendered(template={"env": env(entries)}, overrides=listed, work=work)
        assert isinstance(body, Body)
        return work.spent

    assert steps(3000, 1000) - steps(3000, 1) == steps(1000, 1000) - steps(1000, 1)


def doubling_pods(depth):
    pod = {"containers": []}
    for _ in range(depth):
        pod = {"containers": [], "serviceAccount": pod}
    return pod


REPEATED = {"env": [{"name": "A", "value": "x" * 1000}, {"name": "A", "value": "$(A)" * 1000}]}
LONG_NAME = {"env": [{"name": "x" * 500_000}]}
REINDEXING = everywhere(merge={"env": env(1)}, clusterOverrides=[{"path": "/env/0/value"}])
DEEP_OPERATION = {"path": "/a" * 95, "value": [0] * 20_000}
COSTLY = {
    "values": (500, {"template": {"a": [0] * 1000, "b": NAME}}),
    "bytes": (150, {"template": {"a": "x" * 900_000 + NAME}}),
    "variables": (20, {"template": {"a": NAME * 30_000}}),
    "overrides": (20, {"overrides": [everywhere(merge={"a": [0] * 10_000, "b": NAME})]}),
    "selectors": (800, {"overrides": [{"clusterSelector": selector(5)}] * 1000}),
    "indexes": (1, {"template": {"env": env(3000)}, "overrides": [REINDEXING] * 1000}),
    "keys": (1, {"template": LONG_NAME, "overrides": [REINDEXING] * 100}),
    "pods": (1, {"template": {"a": [{"containers": [{}]}] * 50_000}}),
    "inlining": (1, {"template": {"containers": [REPEATED] * 20}}),
    "doubling": (1, {"template": doubling_pods(20)}),
    "depth": (
        1,
        {"template": nested(95, 0), "overrides": [everywhere(clusterOverrides=[DEEP_OPERATION])]},
    ),
}


@pytest.mark.parametrize("case", COSTLY)
def test_past_the_limit_on_work_no_member_gets_a_body(case):
    members, spec = COSTLY[case]
    [hold] = set(rendered(members, substitute=True, **spec))
    assert hold.state == State.COMPUTE_RESOURCE_FAILED and "500,000 steps" in hold.message


def test_what_is_plainly_too_much_is_refused_before_any_rendering():
    work = WorkLimit()
    rendered(150, template={"a": "x" * 900_000 + NAME}, substitute=True, work=work)
    assert work.spent == 0


def test_a_deployment_that_differs_in_800_members_fits():
    template = {"containers": [{"env": env(165), "name": NAME}]}
    assert len(set(rendered(800, template=template, substitute=True))) == 800


def test_a_copy_that_no_server_takes_is_not_sent():
    [hold] = rendered(template={"containers": [REPEATED] * 4})
    assert "larger than 3 MiB" in hold.message


def test_a_message_does_not_grow_with_the_key_that_it_quotes():
    [hold] = rendered(template={"metadata": {"k" * 100_000: 1}})
    assert len(hold.message) < 1024


@pytest.mark.parametrize(
    ("spec", "renderings"),
    [
        ({"template": {"a": "${HOME}"}}, 1),
        ({"template": {"a": "${cluster.labels.half}"}}, 2),
        ({"overrides": [everywhere(merge={"a": "${cluster.labels.half}"})]}, 2),
        ({"overrides": [everywhere(merge={"a": 1})]}, 1),
        ({"template": {"a": NAME}}, 6),
    ],
)
def test_members_with_the_same_inputs_share_a_rendering(spec, renderings):
    bodies = rendered(6, substitute=True, **spec)
    assert len(set(map(id, bodies))) == len({body.hash for body in bodies}) == renderings


def test_a_member_with_another_schema_has_its_own_rendering():
    spec = {"template": {"env": env(2)}, "overrides": [everywhere(merge={"env": env(1)})]}
    bodies = rendered(3, lambda member, _: Schema() if member == "m1" else KEYED, **spec)
    assert [len(json.loads(body.rest)["env"]) for body in bodies] == [2, 1, 2]


def test_members_that_are_down_cost_no_rendering():
    def outage(member):
        return None if member == "m0" else DOWN

    template = {"a": "x" * 900_000 + NAME}
    body, *others = rendered(501, outage=outage, template=template, substitute=True)
    assert isinstance(body, Body) and others == [DOWN] * 500
    assert rendered(2, outage=outage, overrides=[everywhere(merge={"a": 1})])[1] == DOWN
    up, down = rendered(2, outage=outage, template=template)
    assert up is down


class Counted(list):
    """Counts the entries that are read."""

    reads = 0

    def __iter__(self):
        for entry in super().__iter__():
            self.reads += 1
            yield entry

    def __getitem__(self, position):
        self.reads += 1
        return super().__getitem__(position)


def env_fields(count):
    entry = {".": {}, "f:name": {}, "f:value": {}}
    return {"f:env": {f'k:{{"name":"V{n}"}}': entry for n in range(count)}}


def env_manager(name, count):
    return FieldsEntry(name, "Apply", fields_v1=msgspec.Raw(json.dumps(env_fields(count)).encode()))


@pytest.mark.parametrize(
    "follow",
    [
        lambda document: fieldsets.covers(env_fields(300), {"env": document["env"]}, document),
        lambda document: fieldsets.names(document, *fieldsets.paths(env_fields(300))),
        lambda document: conflicting_fields([env_manager("other", 300)], document),
        lambda document: take_over([env_manager("ancient-changes", 300)], document, True),
        lambda document: prune(document, {}, [env_manager("federation", 300)]) is None,
    ],
    ids=["covers", "names", "contested", "take_over", "prune"],
)
def test_a_list_is_not_scanned_for_each_of_its_fields(follow):
    entries = Counted(env(300))
    assert follow({"apiVersion": "v1", "kind": "Pod", "env": entries})
    assert entries.reads < 20 * 300


def test_looking_for_dropped_fields_does_not_scan_a_list_for_each_entry():
    sent = [{str(n): 1} for n in range(300)]
    stored = Counted([{"inserted": 1}, *sent])
    assert fieldsets.has_fields_of(stored, sent) and stored.reads < 2 * 300
    assert fieldsets.has_fields_of(stored, sent[::-1])


def test_pruning_removes_the_right_entries_of_one_list():
    merged = {"env": env(5)}
    prune(merged, {"env": env(5)[1:2]}, [env_manager("federation", 4)])
    assert [entry["name"] for entry in merged["env"]] == ["V1", "V4"]
