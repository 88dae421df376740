"""Metrics about members, under KubeFed's names."""

from prometheus_client import Histogram

from federation.kube.metrics import BUCKETS


def _histogram(name: str, description: str) -> Histogram:
    return Histogram(f"{name}_duration_seconds", description, buckets=BUCKETS)


PROBE_SECONDS = _histogram("cluster_health_status", "Time for one health probe.")
CONNECTION_SECONDS = _histogram("cluster_client_connection", "Time to identify a member.")
JOIN_SECONDS = _histogram("join_cluster", "Time from meeting a KubeFedCluster to its being ready.")
UNJOIN_SECONDS = _histogram("unjoin_cluster", "Time to let go of a deleted KubeFedCluster.")
