"""Whether an object is healthy, following the conventions of kstatus."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw

from federation.api.federated import Health
from federation.objects import Json, ResourceType

_DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
_STATUSLESS = {
    "ConfigMap",
    "Secret",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
}


class _Object:
    """Reads leniently: a custom resource may have anything in these places."""

    def __init__(self, spec: Raw, status: Raw) -> None:
        self.spec, self.status = _mapping(spec), _mapping(status)
        conditions = self.status.get("conditions")
        entries = conditions if isinstance(conditions, list) else []
        self.conditions: list[Json] = [entry for entry in entries if isinstance(entry, dict)]

    def condition(self, type_: str) -> Json:
        return next((entry for entry in self.conditions if entry.get("type") == type_), {})

    def is_stale(self, generation: int) -> bool:
        """A controller may put observedGeneration in the status, or in each condition."""

        def stale(part: Json) -> bool:
            return part.get("observedGeneration", generation) not in (generation, str(generation))

        versioned = [entry for entry in self.conditions if "observedGeneration" in entry]
        decisive = [self.status, self.condition("Ready")]
        decisive += [self.condition("Stalled")] * self.is_true("Stalled")
        return any(map(stale, decisive)) or (bool(versioned) and all(map(stale, versioned)))

    def is_true(self, type_: str) -> bool:
        return self.condition(type_).get("status") == "True"

    def counts_equal(self, wanted: int, *fields: str) -> bool:
        observed = "observedGeneration" in self.status
        return observed and all(self.status.get(field, 0) == wanted for field in fields)

    @property
    def replicas(self) -> int:
        return int(self.spec.get("replicas", 1))


def _mapping(raw: Raw) -> Json:
    value: Any = msgspec.json.decode(raw) if raw else None
    return value if isinstance(value, dict) else {}


def has_status(target: ResourceType) -> bool:
    return target.custom or target.kind not in _STATUSLESS


def health_of(
    api_version: str, kind: str, generation: int, spec: Raw, status: Raw
) -> Health | None:
    """Returns None if the kind has no rule here and the object has no status."""
    obj = _Object(spec, status)
    if obj.is_stale(generation):
        return Health.PROGRESSING
    if obj.is_true("Stalled"):
        return Health.FAILED
    if obj.is_true("Reconciling"):
        return Health.PROGRESSING
    if rule := _RULES.get((api_version.rpartition("/")[0], kind)):
        return rule(obj)
    if not obj.status:
        return None
    return _ready_if(obj.condition("Ready").get("status", "True") == "True")


def failure_counts_from(spec: Raw, status: Raw, written_at: str) -> float:
    """The Unix time from which a failed object counts as failed, or zero for at once.

    The Deployment controller keeps the old ProgressDeadlineExceeded on a new generation until it
    sees progress. So a failure from before our write counts only after a new deadline has passed.
    """
    obj = _Object(spec, status)
    condition = obj.condition("Progressing")
    if condition.get("reason") != _DEADLINE_EXCEEDED:
        return 0
    try:
        written = datetime.fromisoformat(written_at).timestamp()
        failed = datetime.fromisoformat(condition["lastUpdateTime"]).timestamp()
        return written + int(obj.spec["progressDeadlineSeconds"]) if failed <= written else 0
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0


def _ready_if(ready: bool, failed: bool = False) -> Health:
    return Health.FAILED if failed else Health.READY if ready else Health.PROGRESSING


def _deployment(obj: _Object) -> Health:
    fields = "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"
    stuck = obj.condition("Progressing").get("reason") == _DEADLINE_EXCEEDED
    available = obj.condition("Available").get("status") != "False"
    return _ready_if(available and obj.counts_equal(obj.replicas, *fields), failed=stuck)


def _replica_set(obj: _Object) -> Health:
    counted = obj.counts_equal(obj.replicas, "replicas", "readyReplicas", "availableReplicas")
    return _ready_if(counted and not obj.is_true("ReplicaFailure"))


def _stateful_set(obj: _Object) -> Health:
    strategy = obj.spec.get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    to_update = 0 if strategy.get("type") == "OnDelete" else obj.replicas - partition
    updated = obj.status.get("updatedReplicas", 0) >= to_update
    return _ready_if(updated and obj.counts_equal(obj.replicas, "replicas", "readyReplicas"))


def _daemon_set(obj: _Object) -> Health:
    fields = ["currentNumberScheduled", "numberAvailable", "numberReady"]
    if obj.spec.get("updateStrategy", {}).get("type") != "OnDelete":
        fields.append("updatedNumberScheduled")
    return _ready_if(obj.counts_equal(obj.status.get("desiredNumberScheduled", 0), *fields))


def _pod(obj: _Object) -> Health:
    phase = obj.status.get("phase")
    crashing = any(
        container.get("state", {}).get("waiting", {}).get("reason") == "CrashLoopBackOff"
        for field in ("initContainerStatuses", "containerStatuses")
        for container in obj.status.get(field, ())
    )
    return _ready_if(phase == "Succeeded" or obj.is_true("Ready"), phase == "Failed" or crashing)


def _job(obj: _Object) -> Health:
    suspended = bool(obj.spec.get("suspend")) and obj.is_true("Suspended")
    started = "startTime" in obj.status or obj.is_true("Complete")
    return _ready_if(started or suspended, obj.is_true("Failed") or obj.is_true("FailureTarget"))


def _crd(obj: _Object) -> Health:
    established = obj.condition("Established")
    refused = established.get("status") == "False" and established.get("reason") != "Installing"
    misnamed = obj.condition("NamesAccepted").get("status") == "False"
    return _ready_if(obj.is_true("Established"), failed=refused or misnamed)


_RULES: dict[tuple[str, str], Callable[[_Object], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): lambda obj: _ready_if(obj.status.get("phase") == "Bound"),
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _crd,
}
