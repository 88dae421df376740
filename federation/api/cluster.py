"""KubeFedCluster: one member, as the host knows it."""

from msgspec import field

from federation.objects import Object, ResourceType, Wire

CLUSTERS = ResourceType("core.kubefed.io", "v1beta1", "kubefedclusters", "KubeFedCluster")


class SecretRef(Wire):
    name: str
    """The Secret's name. It must be in the system namespace."""


class KubeFedClusterSpec(Wire):
    api_endpoint: str
    """The address of the member's API server, as the controller reaches it."""
    secret_ref: SecretRef
    """The Secret that holds the member's credentials."""
    ca_bundle: bytes = b""
    """The CA certificates that verify the member, in PEM. Unset: the system's roots."""
    proxy_url: str = field(default="", name="proxyURL")
    """An http, https or socks5 proxy through which to reach the member."""
    disabled_tls_validations: list[str] = field(default_factory=list, name="disabledTLSValidations")
    """The TLS checks to skip for this member. `*` skips all of them."""


class ClusterCondition(Wire):
    type: str
    status: str
    last_probe_time: str
    last_transition_time: str | None = None
    reason: str = ""
    message: str = ""


class HeldRemovals(Wire):
    count: int
    """How many copies wait."""
    token: str
    """To approve exactly these removals, put this in the approve-removals annotation."""


class Spent(Wire):
    time: str
    removals: dict[str, int]
    """How many were allowed, by budget: `member`, `namespace/NAME` or `ordered`."""


class Tally(Wire):
    """What one replica of the controller wants to remove from the member."""

    shards: str
    """The replica's shards, as hexadecimal bits."""
    seen: str
    """A digest of the member's labels, drain and pause, as the replica saw them."""
    copies: int
    """How many copies the replica has in the member."""
    removals: dict[str, int] = {}
    """How many removals the replica asks for, by budget."""
    closed: list[str] = []
    """The budgets in which every removal needs approval."""


class BudgetStatus(Wire):
    """Removals are judged in rounds. A round ends when its tallies cover every shard."""

    round: int = 0
    tallies: list[Tally] = []
    granted: list[str] = []
    """The budgets whose removals the previous round allowed."""
    spent: list[Spent] = []


class ClusterStatus(Wire):
    conditions: list[ClusterCondition] = []
    """Ready says whether the member passes its health checks and, if not, why."""
    kubernetes_version: str = ""
    """The version that the member's API server reports."""
    zones: list[str] = []
    """Part of KubeFed's API. Federation does not fill it in."""
    region: str = ""
    """Part of KubeFed's API. Federation does not fill it in."""
    identity: str = ""
    """The uid of the member's kube-system namespace, which tells one cluster from another."""
    held_removals: HeldRemovals | None = None
    """The removals from this member that wait for approval."""
    held_by_shard: dict[str, HeldRemovals] = {}
    """With sharding, each replica's part of heldRemovals, keyed by its first shard."""
    deletion_budget: BudgetStatus | None = None
    """The controller's count of recent removals. All replicas share it, across restarts."""

    @property
    def ready(self) -> bool:
        return any(c.type == "Ready" and c.status == "True" for c in self.conditions)


class Cluster(Object):
    spec: KubeFedClusterSpec
    status: ClusterStatus = field(default_factory=ClusterStatus)


class Secret(Object):
    data: dict[str, bytes] = field(default_factory=dict)
