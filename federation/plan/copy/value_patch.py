"""Turns an edit that only changes values into a JSON Patch, which is cheaper than an apply.

The patch must have the same effect as an apply. So it only replaces values that we own whole. An
edit that adds, drops, moves or renames anything needs an apply.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Raw

from federation.objects import Json

# The server often omits such values, and only an apply can own a field that is omitted.
_ZERO_VALUES = b'""', b"0", b"0.0", b"false", b"null", b"[]", b"{}"
# Each operation repeats its whole path, so a patch can be far larger than the object.
_MAX_TOTAL_PATH_LENGTH = 100_000

_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_entries = msgspec.json.Decoder(list[Raw]).decode


class _NeedsApply(Exception):
    pass


def value_patch(old: bytes, new: bytes, owned: Json) -> list[Json] | None:
    """Returns None if an apply is needed. `owned` is the field set that applying `old` gave us."""
    patch, size = [], 0
    try:
        for operation in _changes(Raw(old), Raw(new), owned, ""):
            patch.append(operation)
            size += len(operation["path"])
            if size > _MAX_TOTAL_PATH_LENGTH:
                return None
    except (_NeedsApply, msgspec.ValidationError):
        return None
    return patch


def _changes(old: Raw, new: Raw, owned: Json | None, path: str) -> Iterator[Json]:
    if owned is None:
        raise _NeedsApply
    step = next((step for step in owned if step != "."), "")
    if step.startswith("f:"):
        yield from _in_map(_fields(old), _fields(new), owned, path)
    elif step.startswith("k:"):
        yield from _in_list(_entries(old), _entries(new), owned, list(_fields(step[2:])), path)
    # An empty map or list looks in managedFields as if it were owned whole, but it is not.
    elif owned or bytes(old) in (b"{}", b"[]") or bytes(new) in _ZERO_VALUES:
        raise _NeedsApply
    else:
        yield {"op": "add", "path": path, "value": new.copy()}


def _in_map(old: dict[str, Raw], new: dict[str, Raw], owned: Json, path: str) -> Iterator[Json]:
    if old.keys() != new.keys():
        raise _NeedsApply
    for name, value in new.items():
        if value != old[name]:
            yield from _changes(old[name], value, owned.get(f"f:{name}"), _join(path, name))


def _in_list(
    old: list[Raw], new: list[Raw], owned: Json, keys: list[str], path: str
) -> Iterator[Json]:
    if len(old) != len(new):
        raise _NeedsApply
    for index, (before, after) in enumerate(zip(old, new, strict=True)):
        if before == after:
            continue
        was, now = _fields(before), _fields(after)
        key = {name: now[name] for name in keys if name in now and now[name] == was.get(name)}
        entry = owned.get(f"k:{msgspec.json.encode(key).decode()}")
        if entry is None or len(key) < len(keys):
            raise _NeedsApply
        # A webhook may have inserted an entry at this index, so test the entry's keys first.
        for name, value in key.items():
            yield {"op": "test", "path": _join(f"{path}/{index}", name), "value": value.copy()}
        yield from _in_map(was, now, entry, f"{path}/{index}")


def _join(path: str, name: str) -> str:
    return f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
