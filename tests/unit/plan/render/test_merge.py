import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.objects import ResourceType
from federation.plan.errors import PlanError
from federation.plan.render.merge import merge, schema_of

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


def test_members_that_publish_one_document_share_its_schema():
    assert schema_of(OPENAPI, TREES) is SCHEMA
    assert schema_of(OPENAPI.replace(b"TCP", b"UDP"), TREES) is not SCHEMA
