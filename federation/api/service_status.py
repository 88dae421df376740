"""FederatedServiceStatus: the status of one Service in each member."""

from federation.objects import Json, Object, ResourceType, Wire

SERVICE_STATUSES = ResourceType(
    "core.kubefed.io", "v1alpha1", "federatedservicestatuses", "FederatedServiceStatus"
)


class ClusterServiceStatus(Wire):
    cluster_name: str
    """The member's name."""
    status: Json
    """The status of the Service in that member."""


class ServiceStatus(Object):
    cluster_status: list[ClusterServiceStatus] = []
    """One entry for each member."""
