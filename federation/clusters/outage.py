"""Which members are not worth rendering a copy for."""

from federation.api.federated import State
from federation.clusters.connection import ClusterConnection
from federation.plan.inputs import reported_outage
from federation.plan.intents import Hold

_UNPROBED = Hold(State.PROPAGATING, "waiting for the member to answer")


def outage_of(member: ClusterConnection) -> Hold | None:
    """Before the first probe the host's record counts, so that a restart changes no status."""
    health = member.health
    if health.ready is False:
        return Hold(State.CLUSTER_NOT_READY, health.message)
    if health.ready or health.was_ready:
        return None
    return reported_outage(member.cluster) or _UNPROBED
