"""FederatedServiceStatus: the status of one Service in each member."""

from federation.objects import Json, Object, ResourceType, Wire

SERVICE_STATUSES = ResourceType(
    "core.kubefed.io", "v1alpha1", "federatedservicestatuses", "FederatedServiceStatus"
)


class ClusterServiceStatus(Wire):
    cluster_name: str
    status: Json


class ServiceStatus(Object):
    cluster_status: list[ClusterServiceStatus] = []
