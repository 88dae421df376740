"""The labels, annotations and finalizers that carry meaning."""

from collections.abc import Mapping

import msgspec

SYSTEM_NAMESPACE = "kube-federation-system"
FIELD_MANAGER = "federation"

# On copies.
MANAGED = "federation.k8s.io/managed"
MANAGED_SELECTOR = f"{MANAGED}=true"
SHARD = "federation.k8s.io/shard"
"""Only while sharding is on. It spares replicas the copies of others, and proves nothing."""
KUBEFED_MANAGED = "kubefed.io/managed"
STAMP = "federation.k8s.io/stamp"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# On federated resources.
FINALIZER = "kubefed.io/sync-controller"
ORPHAN = "kubefed.io/orphan"
ORPHAN_FINALIZER = "orphan"
"""The API server adds it for `kubectl delete --cascade=orphan`."""
DELETE_OPTION = "kubefed.io/deleteoption"
ADOPT = "federation.k8s.io/adopt"
RECREATE = "federation.k8s.io/recreate"
PROTECTED = "federation.k8s.io/protected"
UNDO = "federation.k8s.io/undo"
"""`FROM:TO`: while the spec is revision FROM, roll out revision TO instead."""
RETRY = "federation.k8s.io/retry"
"""Any new value starts a failed rollout again."""
PROMOTE = "federation.k8s.io/promote"
"""`REVISION/WAVE/STARTED`: skip that wave, counted from 1, of the rollout started at that time."""

# On federated resources, FederatedNamespaces and KubeFedClusters.
PAUSED = "federation.k8s.io/paused"

# On federated resources and KubeFedClusters.
APPROVE_REMOVALS = "federation.k8s.io/approve-removals"

# On KubeFedClusters.
DRAIN = "federation.k8s.io/drain"
ONLY_NAMESPACE = "federation.k8s.io/namespace"

# On Leases.
LEADER_LEASE = "federation-controller"
KUBEFED_LOCK_NAME = "kubefed-controller-manager"
HOLDER_PREFIX = f"{LEADER_LEASE}/"
"""Tells our claims from KubeFed's, which start with a host name and so never hold a slash."""
CLAIMED_SHARDS = "federation.k8s.io/shards"

# KubeFed leaves this on its type configs. We only ever take it off.
TYPE_CONFIG_FINALIZER = "core.kubefed.io/federated-type-config"


def is_set(annotations: Mapping[str, str], switch: str) -> bool:
    """For switches that make us do less: anything but "false" counts."""
    return annotations.get(switch, "false").lower() != "false"


class Stamp(msgspec.Struct, frozen=True, gc=False):
    """Says whose copy this is. Stored in members, so fields may be added but never changed."""

    federation: str
    uid: str
    generation: int
    hash: str

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


_stamps = msgspec.json.Decoder(Stamp)


def read_stamp(annotation: str | None) -> Stamp | None:
    """A damaged stamp proves nothing, so it counts as none."""
    try:
        return _stamps.decode(annotation) if annotation else None
    except (msgspec.DecodeError, RecursionError):
        return None
