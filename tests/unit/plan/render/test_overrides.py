"""JSON Patch, merging by key, choosing overrides, substitution and placement."""

import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.federated import Operation, Override, Placement
from federation.objects import ResourceType
from federation.plan.errors import PlanError
from federation.plan.placement.selection import ClusterInfo, select
from federation.plan.render.json_patch import apply_operation
from federation.plan.render.merge import merge, schema_of
from federation.plan.render.overrides import MOST_OVERRIDES, Overrides, substitute, values_for
from federation.plan.render.work_limit import WorkLimit

EU = ClusterInfo("a", {"region": "eu", "example.com/tier": "gold"})
CLUSTERS = {"a": EU, "b": ClusterInfo("b", {"region": "us"}), "c": ClusterInfo("c")}
TREES = ResourceType("example.com", "v1", "trees", "Tree")
PORT = {"$ref": "#/components/schemas/Port"}
COMPONENTS = {
    "Port": {"properties": {"port": {}, "protocol": {"default": "TCP"}}},
    "Tree": {
        "x-kubernetes-group-version-kind": [
            {"group": "example.com", "version": "v1", "kind": "Tree"}
        ],
        "properties": {
            "env": {"items": {"type": "object"}, "x-kubernetes-patch-merge-key": "name"},
            "ports": {
                "items": {"allOf": [PORT]},
                "x-kubernetes-patch-merge-key": "port",
                "x-kubernetes-list-map-keys": ["port", "protocol"],
            },
            "children": {"additionalProperties": {"$ref": "#/components/schemas/Tree"}},
        },
    },
}
OPENAPI = json.dumps({"components": {"schemas": COMPONENTS}}).encode()
SCHEMA = schema_of(OPENAPI, TREES)
DELETE = {"$patch": "delete"}


def substituted(value):
    variables = frozenset({"cluster.name", "cluster.labels.example.com/tier"})
    return substitute(value, values_for(EU, variables), WorkLimit())


def patched(op, path):
    document = {"map": {"a": 1}, "list": [1, 2], "text": "ab"}
    apply_operation(document, Operation(path, op, 9))
    return document[path.split("/")[1]]


@pytest.mark.parametrize(
    ("op", "path", "result"),
    [
        ("", "/map/a", {"a": 9}),
        ("replace", "/map/missing", {"a": 1, "missing": 9}),
        ("add", "/map/x~1y~01", {"a": 1, "x/y~1": 9}),
        ("remove", "/map/a", {}),
        ("replace", "/list/-1", [1, 9]),
        ("add", "/list/0", [9, 1, 2]),
        ("add", "/list/2", [1, 2, 9]),
        ("add", "/list/-", [1, 2, 9]),
        ("add", "/list/-2", [1, 9, 2]),
        ("remove", "/list/-2", [2]),
    ],
)
def test_patching(op, path, result):
    assert patched(op, path) == result


@pytest.mark.parametrize(
    ("op", "path", "words"),
    [
        ("remove", "/map/missing", "no such place"),
        ("add", "/missing/a", "no such place"),
        ("add", "/list/3", "no such place"),
        ("add", "/list/-4", "no such place"),
        ("replace", "/list/2", "no such place"),
        ("replace", "/list/-", "no such place"),
        ("replace", "/text/0", "no such place"),
        ("add", "map", "must start with /"),
        pytest.param("add", "/map" * 101, "deeper than 100", id="deep"),
    ],
)
def test_a_patch_that_cannot_apply(op, path, words):
    with pytest.raises(PlanError, match=words):
        patched(op, path)


@pytest.mark.parametrize(
    ("base", "partial", "merged"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3}}, {"a": {"b": 3, "c": 2}}),
        ({"a": 1, "b": {"c": 1}, "d": 1}, {"a": None, "b": DELETE, "e": None}, {"d": 1}),
        ({"a": {"b": 1}}, {"a": {"$patch": "replace", "c": 2}}, {"a": {"c": 2}}),
        ({"args": [1, 2]}, {"args": [3]}, {"args": [3]}),
        ({}, {"args": [{"a": DELETE, "b": 1}]}, {"args": [{"b": 1}]}),
        (
            {"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]},
            {"ports": [{"port": 53, "protocol": "TCP"} | DELETE, {"port": 80}]},
            {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 80}]},
        ),
        (
            {"env": [{"name": "A", "value": 1}, {"name": "A", "value": 2}]},
            {"env": [{"name": "A", "value": 3}]},
            {"env": [{"name": "A", "value": 1}, {"name": "A", "value": 3}]},
        ),
        (
            {"children": {"x": {"env": [{"name": "A"}]}}},
            {"children": {"x": {"env": [{"name": "B"}]}}},
            {"children": {"x": {"env": [{"name": "A"}, {"name": "B"}]}}},
        ),
    ],
)
def test_merging(base, partial, merged):
    assert merge(base, partial, SCHEMA) == merged


@pytest.mark.parametrize(
    ("partial", "words"),
    [
        ({"env": [{"value": 1}]}, r"each entry of \.env needs its name"),
        ({"args": [{"name": "a"} | DELETE]}, r"\.args has no keys"),
        ({"a": {"$patch": "merge"}}, "must be delete or replace"),
        (DELETE, "cannot delete the whole object"),
    ],
)
def test_a_merge_that_cannot_apply(partial, words):
    with pytest.raises(PlanError, match=words):
        merge({}, partial, SCHEMA)


def test_a_document_without_the_kind_has_no_schema():
    assert schema_of(OPENAPI, TREES.at("v2")) is None


def entries(*bodies):
    named = st.dictionaries(st.sampled_from("ABCDE"), st.sampled_from(bodies))
    return named.map(lambda found: [{"name": name, **body} for name, body in found.items()])


@settings(derandomize=True, deadline=None, database=None)
@given(entries({"x": 1}, {"y": 1}).flatmap(st.permutations), entries({"x": 2}, {"z": 2}, DELETE))
def test_a_merge_acts_by_key_in_any_order_and_only_once(base, partial):
    expected = {entry["name"]: entry for entry in base}
    for entry in partial:
        expected[entry["name"]] = expected.get(entry["name"], {}) | entry
    merged = merge({"env": copy.deepcopy(base)}, {"env": partial}, SCHEMA)
    assert merged["env"] == [entry for entry in expected.values() if "$patch" not in entry]
    assert merge(copy.deepcopy(merged), {"env": partial}, SCHEMA) == merged


def overrides(*given_overrides):
    return Overrides(msgspec.convert(given_overrides, list[Override]))


def applied(listed, template, cluster=EU):
    return listed.apply(template, listed.chosen_for(cluster), lambda _: SCHEMA, WorkLimit())


def test_labels_go_before_the_name_and_a_merge_before_its_operations():
    def appending(value):
        return {"clusterOverrides": [{"op": "add", "path": "/log/-", "value": value}]}

    listed = overrides(
        {"clusterName": "a", **appending("name")},
        {"clusterSelector": {}, "merge": {"log": ["merge"]}, **appending("all")},
        {"clusterSelector": {"matchLabels": {"region": "eu"}}, **appending("eu")},
    )
    template = {"log": []}
    logs = [applied(listed, template, CLUSTERS[name]) for name in "ab"]
    assert logs == [{"log": ["merge", "all", "eu", "name"]}, {"log": ["merge", "all"]}]
    assert template == {"log": []}


KEYED = st.fixed_dictionaries(
    {"port": st.integers(1, 2)},
    optional={
        "protocol": st.sampled_from(["TCP", "UDP", None]),
        "x": st.integers(0, 9),
        "$patch": st.sampled_from(["delete", "replace"]),
    },
)
STEPS = st.one_of(
    st.lists(KEYED, max_size=3).map(lambda ports: {"merge": {"ports": ports}}),
    st.integers(1, 2).map(
        lambda n: {"clusterOverrides": [{"op": "add", "path": "/ports/0", "value": {"port": n}}]}
    ),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(STEPS, min_size=3, max_size=6))
def test_overrides_do_together_what_they_do_one_by_one(steps):
    listed = [{"clusterSelector": {}, **step} for step in steps]
    expected = template = {"ports": [{"port": 1}, {"port": 1}]}
    for override in listed:
        expected = applied(overrides(override), expected)
    assert applied(overrides(*listed), template) == expected


def test_members_that_publish_one_document_share_its_schema():
    assert schema_of(OPENAPI, TREES) is SCHEMA
    assert schema_of(OPENAPI.replace(b"TCP", b"UDP"), TREES) is not SCHEMA


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ([{"clusterName": "a"}] * 2, "has two overrides"),
        ([{"clusterName": "a", "clusterSelector": {}}], "keep one"),
        ([{"clusterName": "a", "clusterOverrides": [{"path": "/a"}] * 2}], "/a twice"),
        ([{"clusterName": "a", "clusterOverrides": [{"path": "/kind"}]}], "cannot be overridden"),
        ([{"clusterSelector": {"matchLabels": {"a b": "c"}}}], "not a valid label key"),
        ([{"clusterSelector": {}}] * (MOST_OVERRIDES + 1), "more than 1000"),
    ],
)
def test_invalid_overrides(listed, words):
    with pytest.raises(PlanError, match=words):
        overrides(*listed)


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("${cluster.name}-${cluster.labels.example.com/tier}", "a-gold"),
        ("$${cluster.name} ${HOME} $$ $(A)", "${cluster.name} ${HOME} $$ $(A)"),
        ({"${cluster.name}": [1, None, "${cluster.name}"]}, {"${cluster.name}": [1, None, "a"]}),
    ],
)
def test_substitution(value, result):
    assert substituted(value) == result


@pytest.mark.parametrize(
    ("text", "words"),
    [("${cluster.labels.zone}", "needs the label 'zone'"), ("${cluster.nmae}", "unknown variable")],
)
def test_a_variable_without_a_value_is_an_error(text, words):
    with pytest.raises(PlanError, match=words):
        substituted(text)


def expression(operator, *values):
    requirement = {"key": "region", "operator": operator, "values": values}
    return {"clusterSelector": {"matchExpressions": [requirement]}}


@pytest.mark.parametrize(
    ("placement", "selected"),
    [
        ({}, ""),
        ({"clusterSelector": {}}, "abc"),
        ({"clusters": [], "clusterSelector": {}}, ""),
        ({"clusters": [{"name": "b"}, {"name": "unknown"}]}, "b"),
        ({"clusterSelector": {"matchLabels": {"region": "eu"}}}, "a"),
        ({"clusterSelector": {"matchLabels": {"region": ""}}}, ""),
        (expression("In", "eu", "us"), "ab"),
        (expression("NotIn", "eu"), "bc"),
        (expression("Exists"), "ab"),
        (expression("DoesNotExist"), "c"),
    ],
)
def test_placement(placement, selected):
    assert select(msgspec.convert(placement, Placement), CLUSTERS) == set(selected)


@pytest.mark.parametrize(
    "placement",
    [expression("In"), expression("Exists", "eu"), expression("Gt", "1"), expression("In", "a b")],
)
def test_an_invalid_selector_is_refused_even_without_members(placement):
    with pytest.raises(PlanError):
        select(msgspec.convert(placement, Placement), {})
