"""Rules of the code's shape that import-linter cannot check."""

import ast
from pathlib import Path

import pytest

import federation

ROOT = Path(federation.__file__).parent


def nodes_in(*packages):
    for path in (path for package in packages for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            yield str(path.relative_to(ROOT)), node


def test_state_is_written_only_by_its_own_class():
    written = {
        f"{path}: {ast.unparse(node)}"
        for path, node in nodes_in("controllers", "member")
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) != "self"
    }
    # These set up a client, or fill in a value that has just been decoded.
    assert written == {
        "controllers/controller.py: host.before_write",
        "controllers/controller.py: host.observers",
        "member/cache.py: live.api_version",
        "member/cache.py: live.kind",
    }


@pytest.mark.parametrize(
    ("call", "callers"), [("datetime.now", set()), ("client.delete", {"member/delete.py"})]
)
def test_only_the_clock_tells_the_time_and_one_file_deletes_in_members(call, callers):
    calls = ((p, n) for p, n in nodes_in("controllers", "member") if isinstance(n, ast.Call))
    assert {path for path, node in calls if ast.unparse(node.func).endswith(call)} == callers
