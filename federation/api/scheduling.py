"""ReplicaSchedulingPreference: how a workload's replicas are shared out among members."""

from federation.objects import Object, ResourceType, Wire

PREFERENCES = ResourceType(
    "scheduling.kubefed.io",
    "v1alpha1",
    "replicaschedulingpreferences",
    "ReplicaSchedulingPreference",
)


class ClusterPreference(Wire):
    weight: int = 0
    """This member's share of the replicas, relative to the others'."""
    min_replicas: int = 0
    max_replicas: int | None = None
    """Unset: any number."""


class PreferenceSpec(Wire):
    target_kind: str
    """The kind of the federated workload that has this preference's namespace and name."""
    total_replicas: int
    rebalance: bool = False
    """Move running replicas to meet the weights."""
    intersect_with_cluster_selector: bool = False
    """Use only the members that the workload's cluster selector matches."""
    clusters: dict[str, ClusterPreference] = {}
    """By member name, or `*` for all others. Empty: equal shares."""


class PreferenceStatus(Wire):
    pass


class Preference(Object):
    spec: PreferenceSpec | None = None
    status: PreferenceStatus | None = None
