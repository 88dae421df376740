"""The labels, annotations and finalizers that carry meaning.

docs/markers.md is generated from this file. A comment starts a section of it, and the first
sentence of a marker's description says where the marker goes.
"""

from collections.abc import Mapping

import msgspec

SYSTEM_NAMESPACE = "kube-federation-system"
FIELD_MANAGER = "federation"
LEADER_LEASE = "federation-controller"
KUBEFED_LOCK_NAME = "kubefed-controller-manager"
HOLDER_PREFIX = f"{LEADER_LEASE}/"
"""Starts our holder identities. KubeFed's start with a host name, so they never hold a slash."""
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
ORPHAN_FINALIZER = "orphan"
"""The API server adds it for `kubectl delete --cascade=orphan`."""

# Markers that you set
ORPHAN = "kubefed.io/orphan"
"""Annotation on a resource. With `"true"`, its copies are released instead of deleted."""
DELETE_OPTION = "kubefed.io/deleteoption"
"""Annotation on a resource. JSON DeleteOptions for its copies. The default policy is Background."""
ADOPT = "federation.k8s.io/adopt"
"""Annotation on a resource. With `"false"`, an object that a member already has is not adopted."""
RECREATE = "federation.k8s.io/recreate"
"""Annotation on a resource. With `"true"`, a copy is recreated when an immutable field changes."""
PROTECTED = "federation.k8s.io/protected"
"""Annotation on a resource. With any value but `"false"`, none of its copies is deleted."""
PAUSED = "federation.k8s.io/paused"
"""Annotation on a resource, FederatedNamespace or KubeFedCluster. With any value but `"false"`,
no copy of that resource, in that namespace or in that member is written or removed."""
DRAIN = "federation.k8s.io/drain"
"""Annotation on a KubeFedCluster. With `"true"`, no resource selects the member."""
APPROVE_REMOVALS = "federation.k8s.io/approve-removals"
"""Annotation on a resource or KubeFedCluster. Approves holds by token, separated by commas."""

# Markers on copies
MANAGED = "federation.k8s.io/managed"
"""Label on an object in a member. Copies have `"true"`, and only such objects are watched.
Set it to `"false"` to stop all writes to the object, for example to keep a hotfix."""
MANAGED_SELECTOR = f"{MANAGED}=true"
KUBEFED_MANAGED = "kubefed.io/managed"
"""Label on an object in a member. KubeFed's label. `"false"` stops all writes here too."""
STAMP = "federation.k8s.io/stamp"
"""Annotation on a copy. The stamp, which says whose copy it is and what was last written."""
SHARD = "federation.k8s.io/shard"
"""Label on a copy. With sharding on, it lets each replica watch only its own copies."""

# Markers that commands set
UNDO = "federation.k8s.io/undo"
"""Annotation on a resource. `FROM:TO` rolls out revision TO while the spec is revision FROM."""
RETRY = "federation.k8s.io/retry"
"""Annotation on a resource. Any new value starts a failed rollout again."""
PROMOTE = "federation.k8s.io/promote"
"""Annotation on a resource. `REVISION/WAVE/STARTED` skips that wave, counted from 1, of the
rollout that started at that time."""
ONLY_NAMESPACE = "federation.k8s.io/namespace"
"""Annotation on a KubeFedCluster. Nothing outside this namespace is placed in the member."""
JOINED_WITH = "federation.k8s.io/joined-with"
"""Annotation on a KubeFedCluster. The options of `join`, which joining again keeps."""
TOKEN_TTL = "federation.k8s.io/token-ttl"
"""Annotation on a member's Secret. The controller renews the token, asking for this lifetime."""
DISABLED_TYPES = "federation.k8s.io/disabled-types"
"""Annotation on the KubeFedConfig. Default types that you disabled, which `install` leaves off."""
TARGET = "federation.k8s.io/target"
"""Annotation on a federated CRD. Marks it as Federation's, and names the type of its copies."""
CLUSTER = "federation.k8s.io/cluster"
"""Annotation in the output of `federation get`. The member that the object was read from."""

# Markers that the controller keeps
FINALIZER = "kubefed.io/sync-controller"
"""Finalizer on a resource. It stays until the copies have been deleted or released."""
TYPE_CONFIG_FINALIZER = "core.kubefed.io/federated-type-config"
"""Finalizer on a FederatedTypeConfig. KubeFed added it, and Federation only ever removes it."""
CLAIMED_SHARDS = "federation.k8s.io/shards"
"""Annotation on a replica's Lease. The shards that the replica claims."""
VERSION_KIND = "federation.k8s.io/kind"
"""Label on a PropagatedVersion. The kind of the copies that it describes."""
REVISION_SECRET_TYPE = "federation.k8s.io/revision"
"""Type of a Secret. The Secret stores one revision of a staged rollout."""
REVISION_OF = "federation.k8s.io/revision-of"
"""Label on a revision's Secret. The uid of the resource that the revision belongs to."""


def is_set(annotations: Mapping[str, str], switch: str) -> bool:
    """For markers that stop writes or deletions. Any value but "false" turns them on."""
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
