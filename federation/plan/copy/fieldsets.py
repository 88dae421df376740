"""The sets of fields in managedFields, and how they relate to an object.

A path is a tuple of steps: `f:name` for a field, `k:{...}` for a list entry by its keys, and
`v:value` for a member of a set.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from federation.objects import Json

Path = tuple[str, ...]
_SELF = "."
_ABSENT = object()


class IndexedObject:
    """Follows paths through a JSON value, indexing each list once. The value must not change."""

    def __init__(self, root: Any = None) -> None:
        self.root = root
        self._positions: dict[tuple[int, str], int | None] = {}
        self._indexes: dict[tuple[int, tuple[str, ...] | None], _ListIndex] = {}

    def names(self, path: Path) -> bool:
        """Whether there is a value at this path."""
        return self.at(path) is not _ABSENT

    def at(self, path: Path) -> Any:
        value = self.root
        for step in path:
            if (value := self.child(value, step)) is _ABSENT:
                break
        return value

    def child(self, value: Any, step: str) -> Any:
        if step.startswith("f:"):
            return value.get(step[2:], _ABSENT) if isinstance(value, dict) else _ABSENT
        position = self.position(value, step) if isinstance(value, list) else None
        return _ABSENT if position is None else value[position]

    def position(self, entries: list[Any], step: str) -> int | None:
        if (id(entries), step) not in self._positions:
            key = msgspec.json.decode(step[2:])
            fields = tuple(key) if step.startswith("k:") else None
            if (id(entries), fields) not in self._indexes:
                self._indexes[id(entries), fields] = _ListIndex(entries, fields)
            self._positions[id(entries), step] = self._indexes[id(entries), fields].find(key)
        return self._positions[id(entries), step]


class _ListIndex:
    """Indexes a list's entries by their key fields, or by their whole value if `fields` is None."""

    def __init__(self, entries: list[Any], fields: tuple[str, ...] | None) -> None:
        # An entry may leave out a key that has a default, such as a port's protocol. So entries are
        # grouped by which of the fields they have.
        self._groups: dict[tuple[str, ...] | None, dict[Hashable, int]] = {}
        for position, entry in enumerate(entries):
            if fields is None or isinstance(entry, dict):
                present = fields and tuple([name for name in fields if name in entry])
                self._groups.setdefault(present, {}).setdefault(_key(entry, present), position)

    def find(self, key: Any) -> int | None:
        """The position of the matching entry with the most key fields. The first wins a tie."""
        matches = [
            (-len(present or ()), position)
            for present, positions in self._groups.items()
            if (position := positions.get(_key(key, present))) is not None
        ]
        return min(matches)[1] if matches else None


def _key(entry: Any, fields: tuple[str, ...] | None) -> Hashable:
    return _hashable(entry if fields is None else [entry[name] for name in fields])


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset(zip(value, map(_hashable, value.values()), strict=True))
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def paths(tree: Json) -> Iterator[Path]:
    waiting: list[tuple[Path, Json]] = [((), tree)]
    while waiting:
        prefix, node = waiting.pop()
        for step, inner in node.items():
            if step == _SELF:
                yield prefix
            elif inner:
                waiting.append(((*prefix, step), inner))
            else:
                yield (*prefix, step)


def leaves(tree: Json) -> set[Path]:
    """The paths in the set that have no other path below them."""
    found = set(paths(tree))
    return found - parents(found)


def reaches(tree: Json, path: Path) -> bool:
    """Whether the set has this path, or one below it."""
    for step in path:
        if step not in tree:
            return False
        tree = tree[step]
    return True


def tree_of(members: Iterable[Path]) -> Json:
    root: Json = {}
    # Longest first, so that a path with children is seen to have them and gets its "." marker.
    for path in sorted(set(members), key=len, reverse=True):
        node = root
        for step in path:
            node = node.setdefault(step, {})
        if node:
            node[_SELF] = {}
    return root


def names(document: Json, *wanted: Path) -> bool:
    """Whether the document has a value at each of these paths. In a loop, keep an IndexedObject."""
    return all(map(IndexedObject(document).names, wanted))


def covers(tree: Json, wanted: Any, live: Any) -> bool:
    """Whether the set still covers all of `wanted`. It loses any field that others change."""
    return _covers(tree, wanted, live, IndexedObject().child)


def _covers(tree: Json, wanted: Any, live: Any, child: Callable[[Any, str], Any]) -> bool:
    steps = [step for step in tree if step != _SELF]
    if not steps:
        # Either the value is owned whole, or every part of it has been removed.
        if isinstance(wanted, dict) and any(value not in ({}, []) for value in wanted.values()):
            return isinstance(live, dict) and not wanted.keys().isdisjoint(live)
        return not isinstance(wanted, list) or not wanted or live not in (_ABSENT, [])
    if isinstance(wanted, dict):
        return all(
            _covers(tree[f"f:{name}"], value, child(live, f"f:{name}"), child)
            if f"f:{name}" in tree
            else value in ({}, [])
            for name, value in wanted.items()
        )
    owned = {id(child(wanted, step)): step for step in steps}
    return isinstance(wanted, list) and all(
        (step := owned.get(id(entry))) is not None
        and _covers(tree[step], entry, child(live, step), child)
        for entry in wanted
    )


def has_fields_of(stored: Any, sent: Any) -> bool:
    """Whether every field that was sent is in the stored object, even with a different value."""
    if stored == sent:
        return True
    if isinstance(sent, dict):
        return isinstance(stored, dict) and all(
            name in stored and has_fields_of(stored[name], value) for name, value in sent.items()
        )
    if isinstance(sent, list) and isinstance(stored, list):
        # Match entries by content: webhooks insert entries, and a field that the schema lacks is
        # dropped from all of them. Order is mostly kept, so each search starts after the last
        # match.
        start = 0
        for entry in sent:
            order = chain(range(start, len(stored)), range(start))
            start = next((n + 1 for n in order if has_fields_of(stored[n], entry)), 0)
            if not start:
                return False
    return True


def parents(members: Iterable[Path]) -> set[Path]:
    found: set[Path] = set()
    for path in members:
        while path and (path := path[:-1]) not in found:
            found.add(path)
    return found


def format_path(path: Path) -> str:
    """Formats a path for messages, such as `.spec.containers[name=web].image`."""
    return "".join(map(_format_step, path))


def _format_step(step: str) -> str:
    if step.startswith("k:"):
        return f"[{','.join(f'{k}={v}' for k, v in msgspec.json.decode(step[2:]).items())}]"
    return f".{step[2:]}" if step.startswith("f:") else "[]"
