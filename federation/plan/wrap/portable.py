"""Decides which objects and fields are specific to one cluster, and so must not be copied."""

import copy
from typing import Any

from federation.api import markers
from federation.objects import Json

# Prefixes of the labels and annotations that a cluster, or a tool that owns the object, has added.
# In a member, a tool's tracking mark would invite it to prune the copy.
_LOCAL_MARKS = (
    markers.MANAGED,
    markers.SHARD,
    markers.KUBEFED_MANAGED,
    markers.STAMP,
    markers.LAST_APPLIED,
    "kubernetes.io/metadata.name",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "batch.kubernetes.io/job-tracking",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "cloud.google.com/neg-status",
    "field.cattle.io/publicEndpoints",
    "applyset.kubernetes.io/",
    "config.k8s.io/owning-inventory",
    "meta.helm.sh/",
    "helm.sh/hook",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/hook",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
)
_JOB_LABELS = [p + n for p in ("", "batch.kubernetes.io/") for n in ("controller-uid", "job-name")]
CLUSTER_LOCAL_KINDS = {
    "Event",
    "Event.events.k8s.io",
    "Endpoints",
    "EndpointSlice.discovery.k8s.io",
    "Lease.coordination.k8s.io",
    "CSIStorageCapacity.storage.k8s.io",
}


def group_kind(body: Json) -> str:
    """Such as `Service` or `Deployment.apps`."""
    return f"{body['kind']}.{group_of(body)}".removesuffix(".")


def display_name(body: Json) -> str:
    metadata = body["metadata"]
    return f"{body['kind']}/{metadata.get('name') or metadata.get('generateName') or ''}"


def group_of(body: Json) -> str:
    return str(body["apiVersion"]).rpartition("/")[0]


def map_at(value: Any, *path: str) -> Json:
    """The mapping at a path, or an empty one. No server has checked these objects yet."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def is_exported(body: Json) -> bool:
    """Whether it was read from a cluster. If a person wrote it, every field is intended."""
    metadata = body["metadata"]
    return any(metadata.get(name) for name in ("uid", "resourceVersion", "creationTimestamp"))


def why_left_out(body: Json) -> str | None:
    metadata, kind, exported = body["metadata"], group_kind(body), is_exported(body)
    name = metadata.get("name")
    if metadata.get("ownerReferences"):
        return "its owner makes it in each cluster"
    if metadata.get("deletionTimestamp"):
        return "it is being deleted"
    if exported and kind in CLUSTER_LOCAL_KINDS:
        return "it records what happens in one cluster"
    match kind, body.get("type"):
        case "Secret", "kubernetes.io/service-account-token" if body.get("data"):
            return "a token is good in one cluster only"
        case "Secret", "helm.sh/release.v1":
            return "it is Helm's record of a release in one cluster"
        case "Secret", markers.REVISION_SECRET_TYPE:
            return "it is the host's record of a rollout"
        case "ConfigMap", _ if name in ("kube-root-ca.crt", "openshift-service-ca.crt"):
            return "each cluster makes its own"
        case "Service", _ if (metadata.get("namespace"), name) == ("default", "kubernetes"):
            return "each cluster makes its own"
        case "ServiceAccount", _ if name == "default" and exported and not _customised(body):
            return "each cluster makes its own"
        case "Job.batch", _ if map_at(body, "status").get("completionTime"):
            return "it has finished, and would run again"
    return None


def _customised(account: Json) -> bool:
    return any(value != {} for name, value in template_of(account).items() if name != "apiVersion")


def template_of(body: Json) -> Json:
    template = {name: value for name, value in body.items() if name not in ("kind", "status")}
    template = copy.deepcopy(template)
    template["metadata"] = {
        name: marks for name in ("labels", "annotations") if (marks := _own_marks(body, name))
    }
    spec, exported = map_at(template, "spec"), is_exported(body)
    match group_kind(body):
        case "Service":
            _drop_addresses(spec, exported)
        case "Namespace":
            _drop(spec, "finalizers")
        case "Job.batch" if not spec.get("manualSelector"):
            _drop(spec, "selector", "manualSelector")
            if exported:
                _drop(map_at(template, "metadata", "labels"), *_JOB_LABELS)
                _drop(map_at(spec, "template", "metadata", "labels"), *_JOB_LABELS)
        case "ServiceAccount" if exported:
            _drop(template, "secrets")
        case "PersistentVolumeClaim" if exported:
            _drop(spec, "volumeName")
        case "PersistentVolume":
            _drop(map_at(spec, "claimRef"), "uid", "resourceVersion")
        case "Pod" if exported:
            _drop(spec, "nodeName", "priority", "ephemeralContainers")
    return {name: v for name, v in template.items() if v or name not in ("metadata", "spec")}


def _own_marks(body: Json, field: str) -> Json:
    marks = map_at(body, "metadata", field).items()
    return {key: value or "" for key, value in marks if not key.startswith(_LOCAL_MARKS)}


def _drop_addresses(spec: Json, exported: bool) -> None:
    headless = spec.get("clusterIP") == "None" or spec.get("clusterIPs") == ["None"]
    allocated = exported or (spec.get("clusterIP") and spec.get("clusterIPs"))
    _drop(spec, "clusterIP", "clusterIPs")
    if headless:
        spec["clusterIP"] = "None"
    if allocated:
        _drop(spec, "healthCheckNodePort", "ipFamilies")
        for port in spec["ports"] if isinstance(spec.get("ports"), list) else ():
            _drop(map_at(port), "nodePort")


def _drop(holder: Json, *names: str) -> None:
    for name in names:
        holder.pop(name, None)
