"""KubeFedConfig: the settings of one control plane."""

from typing import Literal

from msgspec import field

from federation.objects import Object, ResourceType, Wire

CONFIGS = ResourceType("core.kubefed.io", "v1beta1", "kubefedconfigs", "KubeFedConfig")
CONFIG_NAME = "kubefed"

Switch = Literal["Enabled", "Disabled"]
Scope = Literal["Cluster", "Namespaced"]

GATES = {"PushReconciler": True, "SchedulerPreferences": True, "RawResourceStatusCollection": False}
"""Each feature gate, and whether it is on by default."""
OBSOLETE_GATES = ("CrossClusterServiceDiscovery", "FederatedIngress")


class ControllerDuration(Wire):
    available_delay: str = "20s"
    unavailable_delay: str = "60s"
    cache_sync_timeout: str = "5m"


class LeaderElect(Wire):
    lease_duration: str = "15s"
    """How long a standby waits for a silent leader."""
    renew_deadline: str = "10s"
    """How long the leader goes on writing without a renewal."""
    retry_period: str = "5s"
    """How often the leader renews."""
    resource_lock: str = "configmaps"
    """Where KubeFed's own lock is looked for. Ours is always a Lease."""


class HealthCheck(Wire):
    period: str = "10s"
    timeout: str = "3s"
    failure_threshold: int = 3
    """Failed probes in a row that make a ready member unready."""
    success_threshold: int = 1
    """Good probes in a row that make an unready member ready."""


class SyncController(Wire):
    max_concurrent_reconciles: int = 1
    """Accepted, but has no effect."""
    adopt_resources: Switch = "Enabled"
    """Whether an object that already exists in a member is taken over."""


class StatusController(Wire):
    max_concurrent_reconciles: int = 1
    """Accepted, but has no effect."""


class FeatureGate(Wire):
    name: str
    configuration: Switch


class DeletionBudget(Wire):
    indirect_removals: int = 25
    """How many copies may leave a member in ten minutes, other than by deleted resources."""
    direct_removals_per_minute: int | None = None
    """How many copies deleted resources may remove from a member. Unset: any number."""


class ConfigSpec(Wire):
    scope: Scope = "Cluster"
    """Namespaced manages only this namespace. It cannot be changed."""
    controller_duration: ControllerDuration = field(default_factory=ControllerDuration)
    """Accepted, but has no effect."""
    leader_elect: LeaderElect = field(default_factory=LeaderElect)
    cluster_health_check: HealthCheck = field(default_factory=HealthCheck)
    sync_controller: SyncController = field(default_factory=SyncController)
    status_controller: StatusController = field(default_factory=StatusController)
    feature_gates: list[FeatureGate] = []
    deletion_budget: DeletionBudget = field(default_factory=DeletionBudget)
    paused: bool = False
    """No copy is written or deleted anywhere; drift is still reported."""
    sharding: Switch = "Disabled"
    """Enabled: every replica is active, and owns a share of the namespaces."""
    identity: str = ""
    """What this federation stamps its copies with. Unset: the host cluster's identity."""

    def enabled(self, gate: str) -> bool:
        for setting in self.feature_gates:
            if setting.name == gate:
                return setting.configuration == "Enabled"
        return GATES.get(gate, False)


class Config(Object):
    spec: ConfigSpec
