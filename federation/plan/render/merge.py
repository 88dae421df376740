"""Merging a partial object into a template, matching list entries by the keys in their schema."""

import weakref
from bisect import insort
from typing import Any

import msgspec

from federation.objects import Json, ResourceType
from federation.plan.digest import digest
from federation.plan.errors import PlanError
from federation.plan.render.work_limit import WorkLimit

_DIRECTIVE = "$patch"


class Schema(msgspec.Struct, eq=False, weakref=True):
    """As much of an OpenAPI schema as merging needs."""

    properties: dict[str, "Schema"] = {}
    inner: "Schema | None" = None
    """The schema of a list's items, or of a map's values."""
    keys: Json = {}
    """The fields that identify a list's entries, each with its default."""


_FREE_FORM = Schema()
_REMOVED = object()
_Path = tuple[str, ...]


def merge(base: Any, partial: Any, schema: Schema) -> Any:
    """Returns the merged value, and may change `base` to make it."""
    merger = Merger(WorkLimit())
    merged = merger.merge(base, partial, schema)
    merger.compact_all()
    return merged


class Merger:
    """Merges many partial objects into one document, each in time proportional to its own size.

    A keyed list is indexed once, and a removed entry leaves a gap so that the index stays valid.
    Other code must not use such a list until `compact` or `compact_all` has closed the gaps.
    """

    def __init__(self, work: WorkLimit) -> None:
        self._work = work
        self._indexes: dict[int, _ListIndex] = {}
        """By `id` of the list. The index keeps the list alive, so the id cannot be reused."""

    def merge(self, base: Any, partial: Any, schema: Schema, path: _Path = ()) -> Any:
        if isinstance(partial, dict):
            return self._merge_fields(base, partial, schema, path)
        if not isinstance(partial, list):
            return partial
        if schema.keys:
            return self._merge_entries(
                base if isinstance(base, list) else [], partial, schema, path
            )
        if any(map(_is_delete, partial)):
            raise PlanError(
                f"{_dotted(path)} has no keys in its schema; give the whole list instead"
            )
        return [self.merge(None, entry, schema.inner or _FREE_FORM, path) for entry in partial]

    def compact(self, value: object) -> None:
        if index := self._indexes.pop(id(value), None):
            index.compact()

    def compact_all(self) -> None:
        while self._indexes:
            self._indexes.popitem()[1].compact()

    def _merge_fields(self, base: Any, partial: Json, schema: Schema, path: _Path) -> Json:
        if _is_delete(partial):
            raise PlanError("an override cannot delete the whole object; deselect the cluster")
        if partial.get(_DIRECTIVE, "replace") != "replace":
            raise PlanError(f"$patch at {_dotted(path) or 'the top'} must be delete or replace")
        merged = base if isinstance(base, dict) and _DIRECTIVE not in partial else {}
        for name, value in partial.items():
            if value is None or _is_delete(value):
                merged.pop(name, None)
            elif name != _DIRECTIVE:
                inner = schema.properties.get(name) or schema.inner or _FREE_FORM
                merged[name] = self.merge(merged.get(name), value, inner, (*path, name))
        return merged

    def _merge_entries(
        self, entries: list[Any], partial: list[Any], schema: Schema, path: _Path
    ) -> list[Any]:
        index = self._indexes.get(id(entries))
        if index is None or index.keys != schema.keys:
            self.compact(entries)
            index = self._indexes[id(entries)] = _ListIndex(entries, schema.keys, self._work)
        removed, merged = [], {}
        for entry in partial:
            identity = index.identity(entry)
            if identity == index.keyless:
                keys = " and ".join(schema.keys)
                raise PlanError(f"each entry of {_dotted(path)} needs its {keys}")
            if _is_delete(entry):
                removed.append(identity)
                continue
            position = merged[identity] = index.position_for(identity)
            inner = schema.inner or _FREE_FORM
            entries[position] = self.merge(entries[position], entry, inner, path)
        index.reindex(merged)
        for identity in removed:
            index.remove(identity)
        return entries


class _ListIndex:
    """The positions of a list's entries, by the values of their merge keys."""

    def __init__(self, entries: list[Any], keys: Json, work: WorkLimit) -> None:
        work.spend(2 * len(entries))
        self.keys = keys
        self._entries = entries
        self._work = work
        self.keyless = self.identity(None)
        self._positions: dict[str, list[int]] = {}
        for position, entry in enumerate(entries):
            self._positions.setdefault(self.identity(entry), []).append(position)

    def identity(self, entry: Any) -> str:
        fields = entry if isinstance(entry, dict) else {}
        return self._work.spend_on(repr(list(map(fields.get, self.keys, self.keys.values()))))

    def position_for(self, identity: str) -> int:
        """The position of the last entry with this identity. If there is none, appends a slot."""
        if not self._positions.get(identity):
            self._positions[identity] = [len(self._entries)]
            self._entries.append(None)
        return self._positions[identity][-1]

    def reindex(self, merged: dict[str, int]) -> None:
        """A merge can change an entry's identity: a key set to null reverts to its default."""
        for identity in merged:
            self._positions[identity].pop()
        for position in merged.values():
            insort(self._positions.setdefault(self.identity(self._entries[position]), []), position)

    def remove(self, identity: str) -> None:
        for position in self._positions.pop(identity, ()):
            self._entries[position] = _REMOVED

    def compact(self) -> None:
        self._entries[:] = [entry for entry in self._entries if entry is not _REMOVED]


def _dotted(path: _Path) -> str:
    return "".join(f".{name}" for name in path)


def _is_delete(value: Any) -> bool:
    return isinstance(value, dict) and value.get(_DIRECTIVE) == "delete"


_schema_cache = weakref.WeakValueDictionary[tuple[str, ResourceType], Schema]()


def schema_of(openapi: bytes, type_: ResourceType) -> Schema | None:
    """Finds a kind in the OpenAPI v3 document of its group version.

    Members that publish the same document get the same object, and so can share a rendering.
    """
    key = digest(openapi), type_
    if schema := _schema_cache.get(key) or _read_schema(openapi, type_):
        _schema_cache[key] = schema
    return schema


def _read_schema(openapi: bytes, type_: ResourceType) -> Schema | None:
    components: Json = msgspec.json.decode(openapi).get("components", {}).get("schemas", {})
    wanted = {"group": type_.group, "version": type_.version, "kind": type_.kind}
    built: dict[int, Schema] = {}

    def resolve(node: Json) -> Json:
        reference = node.get("$ref") or (node.get("allOf") or [{}])[0].get("$ref")
        return components.get(reference.rpartition("/")[2], node) if reference else node

    def build(node: Json) -> Schema:
        node = resolve(node)
        if id(node) not in built:
            # Registered before its parts, since a schema may contain itself.
            schema = built[id(node)] = Schema()
            schema.properties = {n: build(part) for n, part in node.get("properties", {}).items()}
            inner = node.get("items") or node.get("additionalProperties")
            if isinstance(inner, dict):
                schema.inner = build(inner)
                fields = resolve(inner).get("properties", {})
                schema.keys = {key: fields.get(key, {}).get("default") for key in _list_keys(node)}
        return built[id(node)]

    for component in components.values():
        if wanted in component.get("x-kubernetes-group-version-kind", ()):
            return build(component)
    return None


def _list_keys(node: Json) -> list[str]:
    merge_key = node.get("x-kubernetes-patch-merge-key")
    return node.get("x-kubernetes-list-map-keys") or ([merge_key] if merge_key else [])
