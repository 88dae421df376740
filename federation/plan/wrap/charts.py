"""Interprets hooks, keep annotations and references between the objects of a chart."""

import re
from collections.abc import Iterable

from federation.api import markers
from federation.objects import Json
from federation.plan.wrap.portable import group_kind, map_at

RBAC = "rbac.authorization.k8s.io"
AUTOSCALERS = "HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh"

_HELM_POLICY = "helm.sh/resource-policy"
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
_FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"
NEVER_PRUNED = {
    _ARGO_OPTIONS: "Prune=false,Delete=false",
    _FLUX_PRUNE: "disabled",
    _HELM_POLICY: "keep",
}
"""Annotations that keep Argo CD, Flux and Helm from deleting an object."""

_ARGO_GUARD = re.compile(r"(Prune|Delete)=(false|confirm)", re.I)
_HOOK_ANNOTATIONS = "helm.sh/hook", "argocd.argoproj.io/hook"
_INSTALLING = re.compile(r"(pre|post|crd)-install|(pre|post)-upgrade|(Pre|Post)?Sync")


def hooks_of(body: Json) -> list[str]:
    annotations = map_at(body, "metadata", "annotations")
    listed = ",".join(annotations.get(name) or "" for name in _HOOK_ANNOTATIONS)
    return listed.replace(",", " ").split()


def is_non_install_hook(body: Json) -> bool:
    """A test, delete or rollback hook. As a copy it would run at once."""
    hooks = hooks_of(body)
    return bool(hooks) and not any(map(_INSTALLING.fullmatch, hooks))


def lifecycle_annotations(body: Json) -> dict[str, str]:
    """Translates an object's keep and hook annotations into ones for its federated resource."""
    found = _keep_marks(body)
    if hooks_of(body) and group_kind(body) in ("Job.batch", "Pod"):
        found[markers.RECREATE] = "true"
    return found


def _keep_marks(body: Json) -> dict[str, str]:
    """The tool's own mark protects the federated resource, and the orphan mark its copies."""
    annotations, labels = (map_at(body, "metadata", name) for name in ("annotations", "labels"))
    places = (_HELM_POLICY, annotations), (_FLUX_PRUNE, annotations), (_FLUX_PRUNE, labels)
    found = {
        key: NEVER_PRUNED[key]
        for key, marks in places
        if (marks.get(key) or "").strip().lower() == NEVER_PRUNED[key]
    }
    # Argo CD's other options stay behind: Force=true would delete the resource at each sync.
    options = map(str.strip, (annotations.get(_ARGO_OPTIONS) or "").split(","))
    guards = ",".join(filter(_ARGO_GUARD.fullmatch, options))
    if found or "=false" in guards.lower():
        found[markers.ORPHAN] = "true"
    return found | ({_ARGO_OPTIONS: guards} if guards else {})


def scale_target(autoscaler: Json) -> tuple[str, str]:
    """Kind and name. KEDA's default kind is Deployment."""
    reference = map_at(autoscaler, "spec", "scaleTargetRef")
    return str(reference.get("kind", "Deployment")), str(reference.get("name"))


def storable_name(body: Json) -> str:
    """RBAC names may hold a colon, but the name of a federated resource may not."""
    name: str = body["metadata"]["name"]
    return re.sub("[:_]+", "-", name).lower() if group_kind(body).endswith(f".{RBAC}") else name


def follow_renamed_roles(templates: Iterable[tuple[str, Json]], renamed: Json) -> None:
    """`templates` come with their namespaces; `renamed` maps `Kind/namespace/name` to a name."""
    for namespace, template in templates:
        role = map_at(template, "roleRef")
        within = namespace if role.get("kind") == "Role" else ""
        if name := renamed.get(f"{role.get('kind')}/{within}/{role.get('name')}"):
            role["name"] = name
