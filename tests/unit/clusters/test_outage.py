"""Which members are rendered for."""

import pytest

from federation.api.cluster import (
    Cluster,
    ClusterCondition,
    ClusterStatus,
    KubeFedClusterSpec,
    SecretRef,
)
from federation.api.config import HealthCheck
from federation.api.federated import State
from federation.clusters.connection import ClusterConnection
from federation.clusters.health import ProbeResult
from federation.clusters.outage import outage_of
from federation.objects import Metadata
from federation.plan.intents import Hold


@pytest.mark.parametrize(
    ("stored", "probed", "outage"),
    [
        ("True", None, None),
        ("False", None, Hold(State.CLUSTER_NOT_READY, "stored")),
        (None, None, Hold(State.PROPAGATING, "waiting for the member to answer")),
        ("False", ProbeResult.READY, None),
        ("True", ProbeResult.UNREACHABLE, Hold(State.CLUSTER_NOT_READY, "probed")),
    ],
)
def test_the_probes_count_and_before_them_the_host(stored, probed, outage):
    status = ClusterStatus([ClusterCondition("Ready", stored, "", message="stored")] * bool(stored))
    cluster = Cluster(Metadata("m"), KubeFedClusterSpec("127.0.0.1", SecretRef("m")), status)
    member = ClusterConnection(cluster, None, HealthCheck())
    member.health.finding, member.health.message = probed, "probed"
    assert outage_of(member) == outage
