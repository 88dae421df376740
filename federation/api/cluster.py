"""KubeFedCluster: one member, as the host knows it."""

from msgspec import field

from federation.objects import Object, ResourceType, Wire

CLUSTERS = ResourceType("core.kubefed.io", "v1beta1", "kubefedclusters", "KubeFedCluster")


class SecretRef(Wire):
    name: str


class ClusterSpec(Wire):
    api_endpoint: str
    secret_ref: SecretRef
    ca_bundle: bytes = b""
    proxy_url: str = field(default="", name="proxyURL")
    disabled_tls_validations: list[str] = field(default_factory=list, name="disabledTLSValidations")


class ClusterCondition(Wire):
    type: str
    status: str
    last_probe_time: str
    last_transition_time: str | None = None
    reason: str = ""
    message: str = ""


class HeldRemovals(Wire):
    count: int
    token: str
    """Names exactly this set. To let it go, put the token in the approve-removals annotation."""


class Spent(Wire):
    time: str
    removals: dict[str, int]
    """By budget: `member`, `namespace/NAME` or `ordered`."""


class Tally(Wire):
    """What one replica of the controller wants to remove from the member."""

    shards: str
    """The replica's shards, as hexadecimal bits."""
    seen: str
    """A digest of the member's labels and switches, as the replica saw them."""
    copies: int
    """How many copies the replica has in the member."""
    removals: dict[str, int] = {}
    """By budget."""
    closed: list[str] = []
    """The budgets from which nothing may go without approval."""


class BudgetStatus(Wire):
    """Removals are judged in rounds. A round ends when its tallies cover every shard."""

    round: int = 0
    tallies: list[Tally] = []
    granted: list[str] = []
    """The budgets whose removals the previous round let go."""
    spent: list[Spent] = []


class ClusterStatus(Wire):
    conditions: list[ClusterCondition] = []
    kubernetes_version: str = ""
    zones: list[str] = []
    region: str = ""
    identity: str = ""
    """The uid of the cluster's kube-system namespace."""
    held_removals: HeldRemovals | None = None
    held_by_shard: dict[str, HeldRemovals] = {}
    """With sharding, each replica's part of heldRemovals, under the first of its shards."""
    deletion_budget: BudgetStatus | None = None
    """The recent removals, which every replica counts and no restart forgets."""

    @property
    def ready(self) -> bool:
        return any(c.type == "Ready" and c.status == "True" for c in self.conditions)


class Cluster(Object):
    spec: ClusterSpec
    status: ClusterStatus = field(default_factory=ClusterStatus)


class Secret(Object):
    data: dict[str, bytes] = field(default_factory=dict)
