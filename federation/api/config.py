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
    """Accepted, but has no effect."""
    unavailable_delay: str = "60s"
    """How long a member may be unready before its scheduled replicas move to other members."""
    cache_sync_timeout: str = "5m"
    """Accepted, but has no effect."""


class LeaderElect(Wire):
    lease_duration: str = "15s"
    """How long after the leader's last renewal a standby takes over."""
    renew_deadline: str = "10s"
    """How long the leader goes on writing when it cannot renew its Lease."""
    retry_period: str = "5s"
    """How often the leader renews its Lease."""
    resource_lock: str = "configmaps"
    """The kind of object that holds KubeFed's leader lock. Federation's own is always a Lease."""


class HealthCheck(Wire):
    period: str = "10s"
    """The time between two probes of a member."""
    timeout: str = "3s"
    """How long one probe may take."""
    failure_threshold: int = 3
    """Failed probes in a row that make a ready member unready."""
    success_threshold: int = 1
    """Good probes in a row that make an unready member ready."""


class SyncControllerConfig(Wire):
    max_concurrent_reconciles: int = 1
    """Accepted, but has no effect."""
    adopt_resources: Switch = "Enabled"
    """With Disabled, an object that a member already has is left alone, as AlreadyExists."""


class StatusControllerConfig(Wire):
    max_concurrent_reconciles: int = 1
    """Accepted, but has no effect."""


class FeatureGate(Wire):
    name: str
    """The feature's name."""
    configuration: Switch
    """Whether the feature is on."""


class DeletionBudget(Wire):
    indirect_removals: int = 25
    """How many copies may leave a member in ten minutes, unless their resources were deleted."""
    direct_removals_per_minute: int | None = None
    """How many copies of deleted resources may leave a member in a minute. Unset: any number."""


class ConfigSpec(Wire):
    scope: Scope = "Cluster"
    """Cluster manages the whole host. Namespaced manages only the system namespace."""
    controller_duration: ControllerDuration = field(default_factory=ControllerDuration)
    """Delays. Only unavailableDelay has an effect."""
    leader_elect: LeaderElect = field(default_factory=LeaderElect)
    """How the controller's replicas choose a leader."""
    cluster_health_check: HealthCheck = field(default_factory=HealthCheck)
    """How members are probed."""
    sync_controller: SyncControllerConfig = field(default_factory=SyncControllerConfig)
    """How copies are written."""
    status_controller: StatusControllerConfig = field(default_factory=StatusControllerConfig)
    """Accepted, but has no effect."""
    feature_gates: list[FeatureGate] = []
    """Turns optional features on or off."""
    deletion_budget: DeletionBudget = field(default_factory=DeletionBudget)
    """How many copies may be removed without approval."""
    paused: bool = False
    """Stops every write and deletion of a copy, in all members. Drift is still reported."""
    sharding: Switch = "Disabled"
    """With Enabled, every replica is active, and each serves some of the namespaces."""
    identity: str = ""
    """The name of this federation in its copies' stamps. Unset: the host cluster's identity."""

    def enabled(self, gate: str) -> bool:
        for setting in self.feature_gates:
            if setting.name == gate:
                return setting.configuration == "Enabled"
        return GATES.get(gate, False)


class Config(Object):
    spec: ConfigSpec
