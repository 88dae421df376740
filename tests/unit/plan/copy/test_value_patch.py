"""Which edits may be sent as a patch."""

import msgspec
import pytest

from federation.plan.copy.value_patch import value_patch

ENTRY = {".": {}, "f:name": {}, "f:value": {}}
OWNED = {
    "f:map": {"f:a/b~": {}, "f:n": {}},
    "f:atomic": {},
    "f:keyed": {'k:{"name":"x"}': ENTRY, 'k:{"name":"y"}': ENTRY},
    "f:ports": {'k:{"port":80,"protocol":"TCP"}': {".": {}, "f:name": {}, "f:port": {}}},
    "f:set": {'v:"a"': {}},
    "f:empty": {},
}
X, Y = {"name": "x", "value": "1"}, {"name": "y", "value": "1"}
OLD = {
    "apiVersion": "v1",
    "map": {"a/b~": "1", "n": 1},
    "atomic": ["a"],
    "keyed": [X, Y],
    "ports": [{"name": "web", "port": 80}],
    "set": ["a"],
    "empty": {},
}


def patch(**changed):
    encode = msgspec.json.encode
    return msgspec.json.decode(encode(value_patch(encode(OLD), encode(OLD | changed), OWNED)))


@pytest.mark.parametrize(
    ("changed", "operations"),
    [
        ({"map": {"a/b~": "2", "n": 1}}, [("add", "/map/a~1b~0", "2")]),
        ({"map": {"a/b~": "1", "n": True}}, [("add", "/map/n", True)]),
        ({"atomic": ["b", "c"]}, [("add", "/atomic", ["b", "c"])]),
        (
            {"keyed": [X, Y | {"value": "2"}]},
            [("test", "/keyed/1/name", "y"), ("add", "/keyed/1/value", "2")],
        ),
    ],
)
def test_changed_values_are_patched(changed, operations):
    assert [tuple(operation.values()) for operation in patch(**changed)] == operations


@pytest.mark.parametrize(
    "changed",
    [
        {"apiVersion": "v2"},
        {"new": 1},
        {"map": {"n": 1}},
        {"map": "text"},
        *({"map": {"a/b~": "1", "n": blank}} for blank in ("", 0, False, [], {})),
        {"keyed": [X]},
        {"keyed": [Y, X]},
        {"keyed": [X, Y | {"name": "z"}]},
        {"keyed": [X, {"name": "y"}]},
        {"keyed": [X, "text"]},
        {"ports": [{"name": "web", "port": 81}]},
        {"ports": [{"name": "http", "port": 80}]},
        {"set": ["b"]},
        {"empty": {"a": "1"}},
    ],
    ids=str,
)
def test_any_other_edit_takes_an_apply(changed):
    assert patch(**changed) is None


def test_a_patch_that_would_dwarf_the_object_takes_an_apply():
    key, names = "k" * 10_000, list(map(str, range(100)))
    old, new = (msgspec.json.encode({key: dict.fromkeys(names, value)}) for value in "ab")
    assert value_patch(old, new, {f"f:{key}": {f"f:{name}": {} for name in names}}) is None
