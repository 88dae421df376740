"""Builds the planner's view of the members from their KubeFedClusters."""

from collections.abc import Iterable
from dataclasses import dataclass

from federation.api import markers
from federation.api.cluster import Cluster
from federation.plan.placement.selection import ClusterInfo, Clusters


@dataclass(frozen=True)
class ProbedCluster:
    cluster: Cluster
    identity: str
    ready: bool | None
    """None until the first health probes have given a result."""


def as_reported(clusters: Iterable[Cluster]) -> Clusters:
    """For the CLI, which does not probe and so uses the status that the controller last wrote."""
    return cluster_infos(
        ProbedCluster(each, each.status.identity, each.status.ready) for each in clusters
    )


def cluster_infos(members: Iterable[ProbedCluster]) -> Clusters:
    """A cluster joined under several names is served under one: a ready one, then the oldest."""

    def precedence(member: ProbedCluster) -> tuple[bool, str, str]:
        metadata = member.cluster.metadata
        return member.ready is False, metadata.creation_timestamp or "", metadata.name

    infos: dict[str, ClusterInfo] = {}
    primaries: dict[tuple[str, str], str] = {}
    for member in sorted(members, key=precedence):
        metadata = member.cluster.metadata
        namespace = metadata.annotations.get(markers.ONLY_NAMESPACE, "")
        key = member.identity or member.cluster.spec.api_endpoint, namespace
        primary = primaries.setdefault(key, metadata.name)
        infos[metadata.name] = ClusterInfo(
            metadata.name,
            metadata.labels,
            same_as="" if primary == metadata.name else primary,
            identified=bool(member.identity) or member.ready is not None,
            draining=metadata.annotations.get(markers.DRAIN) == "true",
            namespace=namespace,
            identity=member.identity,
        )
    return infos


def paused_members(infos: Clusters, clusters: Iterable[Cluster]) -> frozenset[str]:
    paused = (c for c in clusters if markers.is_set(c.metadata.annotations, markers.PAUSED))
    return frozenset(infos[cluster.metadata.name].served_as for cluster in paused)
