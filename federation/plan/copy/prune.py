"""Predicts what an apply would remove after a takeover, which a dry run alone cannot show."""

from typing import Any

from federation.objects import Json
from federation.plan.copy import fieldsets
from federation.plan.copy.fieldsets import IndexedObject
from federation.plan.copy.managed_fields import FieldsEntry, our_paths


def prune(merged: Json, wanted: Json, managers: list[FieldsEntry]) -> None:
    """Removes from `merged` the fields that we alone own and that `wanted` does not set."""
    ours = our_paths(managers)
    theirs = {path for manager in managers if not manager.is_ours for path in manager.paths()}
    # A map stays if another manager owns part of it. A list entry is removed along with its key.
    theirs |= {path for path in fieldsets.parents(theirs) if path and path[-1][0] == "f"}
    template, document = IndexedObject(wanted), IndexedObject(merged)
    # Find everything before removing anything, because a removal shifts a list's later entries.
    removals: dict[int, tuple[Any, set[Any]]] = {}
    for path in ours - theirs:
        if document.names(path) and not template.names(path):
            parent, step = document.at(path[:-1]), path[-1]
            key = step[2:] if isinstance(parent, dict) else document.position(parent, step)
            removals.setdefault(id(parent), (parent, set()))[1].add(key)
    for parent, keys in removals.values():
        for key in sorted(keys, reverse=True):
            del parent[key]
