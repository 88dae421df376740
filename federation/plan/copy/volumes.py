"""Which copies take stored data with them when they are deleted."""

from msgspec import Raw, field, json

from federation.api.federated import Federated
from federation.objects import ResourceType, Wire, levels

VOLUME_TYPES = {"persistentvolumeclaims", "persistentvolumes"}
STATEFUL_SETS = "statefulsets.apps"


class _Retention(Wire):
    when_deleted: str = "Retain"


class _StatefulSetSpec(Wire):
    volume_claim_templates: list[Raw] = []
    persistent_volume_claim_retention_policy: _Retention = field(default_factory=_Retention)


class StatefulSet(Wire):
    spec: _StatefulSetSpec

    @property
    def takes_claims(self) -> bool:
        retention = self.spec.persistent_volume_claim_retention_policy
        return retention.when_deleted == "Delete" and bool(self.spec.volume_claim_templates)


def may_hold_data(target: ResourceType, resource: Federated) -> bool:
    """For a command, which sees no copy. An override may set a StatefulSet's policy too."""
    if target.name != STATEFUL_SETS:
        return target.name in VOLUME_TYPES
    return any(
        node.get("whenDeleted") == "Delete"
        or (node.get("value") == "Delete" and str(node.get("path")).endswith("/whenDeleted"))
        for level in levels(json.decode(resource.spec))
        for node in level
        if isinstance(node, dict)
    )
