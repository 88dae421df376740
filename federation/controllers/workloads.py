"""Reads how many replicas of a workload run in a member, and how many have room there."""

from datetime import datetime, timedelta

import msgspec

from federation.api.selector import Selector
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.objects import ResourceType, Wire
from federation.plan.placement.replicas import MemberReplicas

_PODS = ResourceType("", "v1", "pods", "Pod")
_UNSCHEDULABLE_FOR = timedelta(seconds=60)


class _WorkloadSpec(Wire):
    selector: Selector
    replicas: int = 1


class _WorkloadStatus(Wire):
    ready_replicas: int = 0


class Workload(Wire):
    spec: _WorkloadSpec
    status: _WorkloadStatus = msgspec.field(default_factory=_WorkloadStatus)


class _PodCondition(Wire):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None


class _PodStatus(Wire):
    phase: str = ""
    conditions: list[_PodCondition] = []


class _Pod(Wire):
    status: _PodStatus

    @property
    def running(self) -> bool:
        conditions = self.status.conditions
        return self.status.phase == "Running" and any(c.type == "Ready" for c in conditions)

    def is_unschedulable(self, now: datetime) -> bool:
        return any(
            (c.type, c.status, c.reason) == ("PodScheduled", "False", "Unschedulable")
            and now - (c.last_transition_time or now) > _UNSCHEDULABLE_FOR
            for c in self.status.conditions
        )


async def count_pods(
    client: Client, namespace: str, workload: Workload, now: datetime
) -> MemberReplicas:
    labels = workload.spec.selector.match_labels or {}
    selector = {"labelSelector": ",".join(f"{name}={value}" for name, value in labels.items())}
    try:
        pods = await client.list_all(_PODS, _Pod, namespace, selector) if labels else None
    except ApiError as error:
        if error.code != 403:
            raise
        pods = None
    if pods is None:
        return MemberReplicas(workload.status.ready_replicas, replicas=workload.spec.replicas)
    pending = sum(pod.is_unschedulable(now) for pod in pods)
    capacity = max(workload.spec.replicas - pending, 0) if pending else None
    return MemberReplicas(sum(pod.running for pod in pods), capacity, workload.spec.replicas)
