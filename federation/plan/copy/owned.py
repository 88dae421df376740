"""The fields that we own in a copy. Copies with the same fields share one instance."""

import functools
import weakref

import msgspec

from federation.objects import Json
from federation.plan.copy import fieldsets
from federation.plan.copy.fieldsets import Path
from federation.plan.copy.managed_fields import (
    REPLICAS,
    FieldsEntry,
    drops_patched_field,
    patched_paths,
)
from federation.plan.intents import Write


class OwnedFields(msgspec.Struct, frozen=True, weakref=True):
    entries: tuple[bytes, ...]
    """The `fieldsV1` of our entries in managedFields."""
    patched: frozenset[Path]
    replicas: bool

    def tree(self) -> Json:
        """The result is cached and shared, so callers must not change it."""
        return _union(self.entries)

    def needs_takeover(self, write: Write) -> bool:
        """Whether a plain apply would reset the replicas, or leave behind a field that it drops."""
        if self.replicas and not write.body.sets_replicas:
            return True
        return bool(self.patched) and drops_patched_field(self.patched, write.document())


_cache = weakref.WeakValueDictionary[tuple[tuple[str, bytes], ...], OwnedFields]()


def owned_fields(managers: list[FieldsEntry]) -> OwnedFields:
    ours = [manager for manager in managers if manager.is_ours]
    key = tuple([(manager.manager, bytes(manager.fields_v1)) for manager in ours])
    if (owned := _cache.get(key)) is None:
        entries = tuple(fields for _, fields in key)
        replicas = REPLICAS[1] in _union(entries).get(REPLICAS[0], {})
        owned = _cache[key] = OwnedFields(entries, patched_paths(ours), replicas)
    return owned


@functools.lru_cache(maxsize=64)
def _union(entries: tuple[bytes, ...]) -> Json:
    trees: list[Json] = [msgspec.json.decode(entry) for entry in entries]
    if len(trees) == 1:
        return trees[0]
    return fieldsets.tree_of(path for tree in trees for path in fieldsets.paths(tree))
