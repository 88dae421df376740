"""The types that are federated from the start."""

from federation.objects import CONFIG_MAPS, NAMESPACES, SECRETS, ResourceType

DEFAULT_TYPES: dict[ResourceType, list[str]] = {
    ResourceType("rbac.authorization.k8s.io", "v1", "clusterroles", "ClusterRole", False): [],
    CONFIG_MAPS: ["cm"],
    ResourceType("apps", "v1", "deployments", "Deployment"): ["deploy"],
    ResourceType("networking.k8s.io", "v1", "ingresses", "Ingress"): ["ing"],
    ResourceType("batch", "v1", "jobs", "Job"): [],
    NAMESPACES: ["ns"],
    ResourceType("apps", "v1", "replicasets", "ReplicaSet"): ["rs"],
    SECRETS: [],
    ResourceType("", "v1", "serviceaccounts", "ServiceAccount"): ["sa"],
    ResourceType("", "v1", "services", "Service"): ["svc"],
}
"""Each target, with its own short names."""
