"""One change in one cluster, and its text diff. No I/O."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from federation.admin.manifests import to_yaml
from federation.api import markers
from federation.objects import Json
from federation.plan.wrap.portable import map_at

_MASK = "***"
_OWNER_MARKS = {
    "argocd.argoproj.io/tracking-id": "Argo CD application",
    "helm.toolkit.fluxcd.io/name": "Flux HelmRelease",
    "kustomize.toolkit.fluxcd.io/name": "Flux Kustomization",
    "meta.helm.sh/release-name": "Helm release",
}
_BOOKKEEPING = markers.MANAGED, markers.STAMP, markers.LAST_APPLIED


class Action(StrEnum):
    CREATE = "create"
    ADOPT = "adopt"
    CHANGE = "change"
    RECREATE = "recreate"
    DELETE = "delete"
    RELEASE = "release"
    HOLD = "hold"
    """The controller would leave the member as it is, and say why in status."""
    FAIL = "fail"
    """The member would refuse the write."""


@dataclass(frozen=True)
class Change:
    action: Action
    kind: str
    namespace: str
    name: str
    remark: str = ""
    lines: tuple[str, ...] = ()
    """A unified diff, without its header."""

    @property
    def display_name(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ")


def former_owner(body: Json) -> str:
    """The tool that manages an object now, judged by its marks or else by its first writer."""
    marks = map_at(body, "metadata", "labels") | map_at(body, "metadata", "annotations")
    if marks.get(markers.KUBEFED_MANAGED) == "true":
        return "KubeFed"
    for mark, tool in _OWNER_MARKS.items():
        if mark in marks:
            return f"{tool} {marks[mark].partition(':')[0]}"
    managers = [m for m in body["metadata"].get("managedFields", ()) if not m.get("subresource")]
    first: Json = min(managers, key=lambda manager: manager.get("time", ""), default={})
    name: str = first.get("manager", "before-first-apply")
    return "" if name == "before-first-apply" else re.sub("^kubectl.*", "kubectl", name)


def compare(before: Json | None, after: Json | None, secret: bool) -> tuple[str, ...]:
    sides = [body and _authored(body) for body in (before, after)]
    if secret:
        sides = list(_masked_secret(*sides))
    old, new = (to_yaml([s], sort_keys=True).split("\n")[1:-1] if s else [] for s in sides)
    return tuple(difflib.unified_diff(old, new, lineterm=""))[2:]


def _authored(body: Json) -> Json:
    metadata = {
        name: {
            key: v for key, v in map_at(body, "metadata", name).items() if key not in _BOOKKEEPING
        }
        for name in ("labels", "annotations")
    }
    fields = {k: v for k, v in body.items() if k not in ("apiVersion", "kind", "status")}
    return fields | {"metadata": {name: marks for name, marks in metadata.items() if marks}}


def _masked_secret(before: Json | None, after: Json | None) -> tuple[Json | None, Json | None]:
    """Annotations are masked too: tools keep copies and hashes of a Secret's values there."""
    old, new = _masked(before or {}, after or {})
    for masked, plain in (old, before), (new, after):
        if plain:
            masked |= {key: plain[key] for key in ("type", "immutable") if key in plain}
            if labels := map_at(plain, "metadata", "labels"):
                masked["metadata"]["labels"] = labels
    return before and old, after and new


def _masked(before: Any, after: Any) -> tuple[Any, Any]:
    """The same keys, with values that show only whether they differ."""
    if not all(side is None or isinstance(side, dict) for side in (before, after)):
        if before == after or None in (before, after):
            return _MASK, _MASK
        return f"{_MASK} (before)", f"{_MASK} (after)"
    before, after = before or {}, after or {}
    pairs = {key: _masked(before.get(key), after.get(key)) for key in before | after}
    return {key: pairs[key][0] for key in before}, {key: pairs[key][1] for key in after}
