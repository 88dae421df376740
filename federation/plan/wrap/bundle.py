"""Objects for the host, and the order to apply them in."""

from dataclasses import dataclass

from federation.objects import Json
from federation.plan.wrap.portable import group_kind
from federation.plan.wrap.registry import TypeRegistry

# What others depend on comes first. What intercepts requests comes after all else.
_STAGES = [
    "CustomResourceDefinition",
    "FederatedTypeConfig KubeFedConfig Namespace",
    "Secret",
    "KubeFedCluster",
    "FederatedNamespace",
    "FederatedCustomResourceDefinition FederatedPriorityClass FederatedStorageClass "
    "FederatedLimitRange FederatedResourceQuota FederatedNetworkPolicy FederatedServiceAccount "
    "FederatedClusterRole FederatedRole FederatedClusterRoleBinding FederatedRoleBinding "
    "FederatedConfigMap FederatedSecret FederatedService ReplicaSchedulingPreference",
    "*",
    "FederatedAPIService FederatedMutatingWebhookConfiguration "
    "FederatedValidatingWebhookConfiguration FederatedValidatingAdmissionPolicyBinding",
]
_STAGE_OF = {kind: stage for stage, line in enumerate(_STAGES) for kind in line.split()}


@dataclass(frozen=True)
class BundleItem:
    body: Json
    where: str = ""
    implied: bool = False
    """It was added as a dependency, so an existing object is left as it is."""
    wrapped: bool = False
    """It was made from a plain object."""

    @property
    def unplaced(self) -> bool:
        return self.wrapped and "placement" not in self.body["spec"]

    @property
    def stage(self) -> int:
        return _STAGE_OF.get(self.body["kind"], _STAGE_OF["*"])

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"].get("namespace") or "")

    @property
    def identity(self) -> tuple[str, str, str]:
        return group_kind(self.body), self.namespace, self.name


@dataclass
class Bundle:
    items: list[BundleItem]
    notices: list[str]
    registry: TypeRegistry
