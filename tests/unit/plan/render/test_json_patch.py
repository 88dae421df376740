import pytest

from federation.api.federated import Operation
from federation.plan.errors import PlanError
from federation.plan.render.json_patch import apply_operation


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
