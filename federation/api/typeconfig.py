"""FederatedTypeConfig: which type is federated, and as what."""

import msgspec
from msgspec import field

from federation.api.config import Scope, Switch
from federation.api.markers import SYSTEM_NAMESPACE
from federation.objects import NAMESPACES, Json, Metadata, Object, ResourceType, Wire

TYPE_CONFIGS = ResourceType(
    "core.kubefed.io", "v1beta1", "federatedtypeconfigs", "FederatedTypeConfig"
)
FEDERATED_GROUP = "types.kubefed.io"
FEDERATED_VERSION = "v1beta1"


class TypeRef(Wire):
    version: str
    """The API version, such as v1."""
    kind: str
    """The kind, such as Deployment."""
    plural_name: str
    """The lower-case plural, such as deployments."""
    scope: Scope
    """Whether objects of this type live in a namespace."""
    group: str = ""
    """The API group. Empty for the core group."""

    @classmethod
    def to(cls, type_: ResourceType) -> "TypeRef":
        scope: Scope = "Namespaced" if type_.namespaced else "Cluster"
        return cls(type_.version, type_.kind, type_.plural, scope, type_.group)

    @property
    def type(self) -> ResourceType:
        namespaced = self.scope == "Namespaced"
        return ResourceType(self.group, self.version, self.plural_name, self.kind, namespaced)


class TypeConfigSpec(Wire):
    target_type: TypeRef
    """The type of the copies. Its version is used for templates that have no apiVersion."""
    federated_type: TypeRef
    """The type that users write on the host. It has the same fields as targetType."""
    propagation: Switch
    """While Disabled, copies are left as they are."""
    status_type: TypeRef | None = None
    """Where the status of Services is collected, unless RawResourceStatusCollection is on."""
    status_collection: Switch | None = None
    """Whether the status of each copy is brought to the host."""


class TypeConfigStatus(Wire):
    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    propagation_controller: str = ""
    """Running while the controller propagates this type. Otherwise NotRunning."""
    status_controller: str = ""
    """Running while the controller collects the copies' status. Otherwise NotRunning."""


class TypeConfig(Object):
    spec: TypeConfigSpec
    status: TypeConfigStatus = field(default_factory=TypeConfigStatus)

    @property
    def target(self) -> ResourceType:
        return self.spec.target_type.type

    @property
    def federated(self) -> ResourceType:
        return self.spec.federated_type.type

    def manifest(self) -> Json:
        """What a user would write to create it."""
        return {
            "apiVersion": TYPE_CONFIGS.api_version,
            "kind": TYPE_CONFIGS.kind,
            "metadata": {"name": self.metadata.name, "namespace": self.metadata.namespace},
            "spec": msgspec.to_builtins(self.spec),
        }


def type_config_for(
    target: ResourceType,
    system_namespace: str = SYSTEM_NAMESPACE,
    federated_group: str = FEDERATED_GROUP,
    federated_version: str = FEDERATED_VERSION,
) -> TypeConfig:
    federated = ResourceType(
        federated_group,
        federated_version,
        f"federated{target.plural}",
        f"Federated{target.kind}",
        # A FederatedNamespace lives in the namespace that it places.
        target.namespaced or target.name == NAMESPACES.name,
    )
    spec = TypeConfigSpec(TypeRef.to(target), TypeRef.to(federated), "Enabled")
    return TypeConfig(Metadata(target.name, system_namespace), spec)
