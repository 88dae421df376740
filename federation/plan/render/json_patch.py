"""JSON Patch as KubeFed applies it.

That is looser than RFC 6902 and Python's libraries: `replace` may hit a missing key, and a
negative index counts from the end.
"""

import re
from collections.abc import Callable
from typing import Any

from federation.api.federated import Operation
from federation.objects import Json, clone
from federation.plan.errors import PlanError
from federation.plan.render.normalize import DEEPEST

_INDEX = re.compile(r"-?[0-9]{1,9}")


def apply_operation(
    document: Json, operation: Operation, on_enter: Callable[[object], None] = lambda _: None
) -> None:
    """Changes `document` in place. Calls `on_enter` with each value that the path descends into."""
    op, path = operation.op or "replace", operation.path
    if not path.startswith("/"):
        raise PlanError(f"override path {path!r} must start with /")
    if path.count("/") > DEEPEST:
        raise PlanError(f"an override path is deeper than {DEEPEST} levels; flatten it")
    *parents, last = (part.replace("~1", "/").replace("~0", "~") for part in path[1:].split("/"))
    try:
        parent: Any = document
        for part in parents:
            parent = parent[_subscript(parent, part)]
            on_enter(parent)
        value = clone(operation.value)
        if op == "remove":
            del parent[_subscript(parent, last)]
        elif op == "add" and isinstance(parent, list):
            _insert(parent, last, value)
        else:
            parent[_subscript(parent, last)] = value
    except LookupError:
        raise PlanError(f"cannot {op} {path}: the template has no such place") from None


def _subscript(container: Any, part: str) -> str | int:
    if isinstance(container, dict):
        return part
    if isinstance(container, list) and _INDEX.fullmatch(part):
        return int(part)
    raise LookupError


def _insert(items: list[Any], part: str, value: Any) -> None:
    index = -1 if part == "-" else int(_subscript(items, part))
    if index < 0:
        index += len(items) + 1
    if not 0 <= index <= len(items):
        raise LookupError
    items.insert(index, value)
