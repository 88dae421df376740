"""Reads a copy's managedFields, and works out which fields we take over from other managers."""

import msgspec
from msgspec import Raw

from federation.api.markers import FIELD_MANAGER, STAMP
from federation.objects import Json, Wire
from federation.plan.copy import fieldsets
from federation.plan.copy.fieldsets import IndexedObject, Path

KEPT_MANAGER = f"{FIELD_MANAGER}-kept"
"""The manager for fields that must stay when their writer's entry goes, and that we never prune."""
PATCH_MANAGER = f"{FIELD_MANAGER}-patch"
"""The manager of our JSON patches. Its fields are ours, but an apply cannot prune them."""
_ANCIENT = "ancient-changes"
"""The server keeps ten Update entries and merges older ones, including our patches, into this."""
_OURS = (FIELD_MANAGER, "Apply"), (PATCH_MANAGER, "Update")

REPLICAS: Path = ("f:spec", "f:replicas")
_POD_METADATA: Path = ("f:spec", "f:template", "f:metadata")
STAMP_FIELD: Path = ("f:metadata", "f:annotations", f"f:{STAMP}")
_CA_BUNDLE = "f:caBundle"
# Fields that the member sets, even if managedFields credits kubectl or no longer says who did.
_SET_BY_MEMBER: set[Path] = {
    REPLICAS,
    (*_POD_METADATA, "f:annotations", "f:kubectl.kubernetes.io/restartedAt"),
    ("f:spec", "f:volumeName"),
    ("f:spec", "f:storageClassName"),
}
_GENERATED_FOR_JOBS: set[Path] = {
    ("f:spec", "f:selector"),
    *(
        (*_POD_METADATA, "f:labels", f"f:{prefix}{name}")
        for prefix in ("", "batch.kubernetes.io/")
        for name in ("controller-uid", "job-name")
    ),
}
_MEMBER_CONTROLLERS = {
    KEPT_MANAGER,
    "kubectl-rollout",
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
    "clusterrole-aggregation-controller",
    "k3s",
}


class FieldsEntry(Wire, gc=False):
    """One entry of managedFields."""

    manager: str = ""
    operation: str = ""
    api_version: str = ""
    time: str | None = None
    subresource: str = ""
    fields_type: str = ""
    fields_v1: Raw = msgspec.field(default_factory=lambda: Raw(b"{}"))

    @property
    def is_ours(self) -> bool:
        return (self.manager, self.operation) in _OURS and not self.subresource

    @property
    def is_user_tool(self) -> bool:
        """Whether this is kubectl or Helm. The template overrides their changes to the body."""
        is_tool = self.manager.lower().startswith(("kubectl", "helm"))
        return is_tool and not self.subresource and self.manager not in _MEMBER_CONTROLLERS

    def tree(self) -> Json:
        tree: Json = msgspec.json.decode(self.fields_v1)
        return tree

    def paths(self) -> set[Path]:
        return set(fieldsets.paths(self.tree()))


def user_tool_fields(managers: list[FieldsEntry]) -> dict[Path, str]:
    """The parts of the body that kubectl or Helm owns, each with its manager."""
    return {
        path: manager.manager
        for manager in managers
        if manager.is_user_tool
        for path in fieldsets.leaves(manager.tree())
        if _in_body(path) and not _is_set_by_member(path)
    }


def our_paths(managers: list[FieldsEntry]) -> set[Path]:
    return {path for manager in managers if manager.is_ours for path in manager.paths()}


def patched_paths(managers: list[FieldsEntry]) -> frozenset[Path]:
    patches = [manager for manager in managers if manager.manager == PATCH_MANAGER]
    return frozenset(our_paths(patches))


def drops_patched_field(patched: frozenset[Path], wanted: Json) -> bool:
    """Whether `wanted` drops a field that we have patched, which an apply would leave behind."""
    return not fieldsets.names(wanted, *patched)


def take_over(
    managers: list[FieldsEntry], wanted: Json, adopting: bool
) -> list[FieldsEntry] | None:
    """Returns managedFields under which applying `wanted` prunes the right fields and no others.

    Returns None if the current ones will do.
    """
    template, before = IndexedObject(wanted), our_paths(managers)
    superseded = _previous_owners(managers, template) if adopting or not before else []
    superseded += [
        manager for manager in managers if manager.is_user_tool or manager.manager == _ANCIENT
    ]
    defaults = _obsolete_defaults(wanted)
    taken, kept, result = before | defaults, set(), []
    for manager in managers:
        if manager.manager == KEPT_MANAGER:
            kept |= manager.paths()
        elif manager in superseded:
            owned, to_take = manager.paths(), _takeable(manager, template)
            taken |= to_take
            if owned - to_take:
                result.append(_with_paths(manager, owned - to_take))
        elif not manager.is_ours:
            result.append(manager)
    to_keep = {path for path in taken if _must_keep(path, template)}
    # What our own template once set, such as restartedAt, is pruned when dropped, except replicas.
    to_keep -= before - {REPLICAS}
    drops_patched = drops_patched_field(patched_paths(managers), wanted)
    takes_any = any(_takeable(manager, template) for manager in superseded)
    if not (to_keep or defaults or drops_patched or takes_any):
        return None
    # Other managers' edits now look like ours. Give up the stamp field, so that the copy is not
    # mistaken for up to date if the apply never happens.
    taken.discard(STAMP_FIELD)
    for name, owned in (FIELD_MANAGER, taken - to_keep), (KEPT_MANAGER, kept | to_keep):
        if owned:
            entry = FieldsEntry(name, "Apply", wanted["apiVersion"], fields_type="FieldsV1")
            result.append(_with_paths(entry, owned))
    return result


def conflicting_fields(managers: list[FieldsEntry], wanted: Json) -> dict[Path, str]:
    """The fields that the template sets and another manager has taken, each with that manager."""
    template = IndexedObject(wanted)
    ours = [manager.tree() for manager in managers if manager.is_ours]
    return {
        path: manager.manager
        for manager in managers
        if not manager.is_ours
        for path in fieldsets.leaves(manager.tree())
        if template.names(path) and not any(fieldsets.reaches(tree, path) for tree in ours)
    }


def has_ancient_changes(managers: list[FieldsEntry], wanted: Json) -> bool:
    """Whether `ancient-changes` owns a field of the template, which we then could not prune."""
    template = IndexedObject(wanted)
    return any(_takeable(manager, template) for manager in managers if manager.manager == _ANCIENT)


def _previous_owners(managers: list[FieldsEntry], template: IndexedObject) -> list[FieldsEntry]:
    """The managers that wrote the object before us, excluding controllers that only added to it."""
    excluded = {FIELD_MANAGER, PATCH_MANAGER, *_MEMBER_CONTROLLERS}
    writers = [manager for manager in managers if not manager.subresource]

    def owns_template_field(manager: FieldsEntry) -> bool:
        owned = fieldsets.leaves(manager.tree()) | {p for p in manager.paths() if len(p) == 1}
        return any(
            _can_take(path, template) and template.names(path) and not _is_set_by_member(path)
            for path in owned
        )

    candidates = [manager for manager in writers if manager.manager not in excluded]
    owners = [m for m in candidates if m.is_user_tool or owns_template_field(m)]
    if owners or any(manager.is_ours for manager in managers):
        return owners
    oldest = sorted(writers, key=lambda manager: manager.time or "")[:1]
    return [manager for manager in oldest if manager in candidates]


def _is_set_by_member(path: Path) -> bool:
    """Includes everything under a ServiceAccount's `secrets`, and every `caBundle`."""
    return path in _SET_BY_MEMBER or path[:1] == ("f:secrets",) or path[-1:] == (_CA_BUNDLE,)


def _must_keep(path: Path, template: IndexedObject) -> bool:
    generated = template.root["kind"] == "Job" and path in _GENERATED_FOR_JOBS
    if not (generated or _is_set_by_member(path)) or template.names(path):
        return False
    return path[-1] != _CA_BUNDLE or template.names(path[:-1])


def _obsolete_defaults(wanted: Json) -> set[Path]:
    """Nobody owns a defaulted `rollingUpdate`, so it would stay and invalidate other strategies."""
    spec = wanted.get("spec") if wanted["apiVersion"] == "apps/v1" else None
    return {
        ("f:spec", f"f:{name}", "f:rollingUpdate")
        for name in ("strategy", "updateStrategy")
        if isinstance(spec, dict) and spec.get(name) in ({"type": "Recreate"}, {"type": "OnDelete"})
    }


def _takeable(manager: FieldsEntry, template: IndexedObject) -> set[Path]:
    to_take = {path for path in manager.paths() if _can_take(path, template)}
    if manager.manager == _ANCIENT:
        return {path for path in to_take if template.names(path)}
    return to_take


def _can_take(path: Path, template: IndexedObject) -> bool:
    """Of metadata, only the labels and annotations that the template names become ours."""
    is_entry = len(path) == 3 and path[1] in ("f:labels", "f:annotations")
    return _in_body(path) or (is_entry and template.names(path))


def _in_body(path: Path) -> bool:
    return bool(path) and path[0] not in ("f:metadata", "f:status", "f:apiVersion", "f:kind")


def _with_paths(manager: FieldsEntry, owned: set[Path]) -> FieldsEntry:
    fields = Raw(msgspec.json.encode(fieldsets.tree_of(owned)))
    return msgspec.structs.replace(manager, fields_v1=fields)
