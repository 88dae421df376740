"""ReplicaSchedulingPreference: how a workload's replicas are divided among members."""

from federation.objects import Object, ResourceType, Wire

PREFERENCES = ResourceType(
    "scheduling.kubefed.io",
    "v1alpha1",
    "replicaschedulingpreferences",
    "ReplicaSchedulingPreference",
)


class ClusterPreference(Wire):
    weight: int = 0
    """How many replicas this member gets, relative to the other members' weights."""
    min_replicas: int = 0
    """How many replicas this member gets before weights are considered."""
    max_replicas: int | None = None
    """The most replicas that this member gets. Unset: any number."""


class PreferenceSpec(Wire):
    target_kind: str
    """The kind of the workload, such as FederatedDeployment. It has this preference's name."""
    total_replicas: int
    """How many replicas to run in all members together."""
    rebalance: bool = False
    """Moves running replicas to meet the weights."""
    intersect_with_cluster_selector: bool = False
    """Uses only members that match the workload's clusterSelector, which is otherwise ignored."""
    clusters: dict[str, ClusterPreference] = {}
    """Limits and weights by member name, or `*` for all others. Empty: equal weights."""


class PreferenceStatus(Wire):
    pass


class Preference(Object):
    spec: PreferenceSpec | None = None
    status: PreferenceStatus | None = None
