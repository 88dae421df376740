"""The CRDs of the control plane itself."""

from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import CONFIGS, Config
from federation.api.crds.definition import AGE, STATUS, column, condition, definition
from federation.api.scheduling import PREFERENCES, Preference
from federation.api.service_status import SERVICE_STATUSES, ServiceStatus
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.api.versions import CLUSTER_VERSIONS, VERSIONS, VersionStatus
from federation.objects import Json, Object


class _Version(Object):
    status: VersionStatus | None = None


def core_crds() -> list[Json]:
    return [
        definition(
            CLUSTERS,
            Cluster,
            "A member cluster: its address, its credentials and its health.",
            short_names=["kfc"],
            subresources=STATUS,
            # Scripts written for KubeFed count on the order of the first three.
            columns=[
                AGE,
                column("Ready", condition("Ready", "status")),
                column("Kubernetes-Version", ".status.kubernetesVersion"),
                column("Held-Removals", ".status.heldRemovals.count", "integer", wide=True),
                column("Endpoint", ".spec.apiEndpoint", wide=True),
            ],
        ),
        definition(
            TYPE_CONFIGS,
            TypeConfig,
            "Makes one type of object federated.",
            short_names=["ftc"],
            subresources=STATUS,
            columns=[
                column("Federated-Kind", ".spec.federatedType.kind"),
                column("Version", ".spec.targetType.version"),
                column("Propagation", ".spec.propagation"),
                column("Controller", ".status.propagationController"),
                AGE,
            ],
        ),
        definition(
            CONFIGS,
            Config,
            "The settings of a control plane. Only the one named kubefed is read.",
            columns=[column("Scope", ".spec.scope"), AGE],
        ),
        # Without a status subresource, a record takes one request instead of two.
        *(
            definition(resource, _Version, "The controller's record of one resource's copies.")
            for resource in (VERSIONS, CLUSTER_VERSIONS)
        ),
        definition(SERVICE_STATUSES, ServiceStatus, "The status of a Service in each member."),
        definition(
            PREFERENCES,
            Preference,
            "Divides the replicas of the federated workload of the same name among members.",
            short_names=["rsp"],
            subresources=STATUS,
            columns=[
                column("Target", ".spec.targetKind"),
                column("Replicas", ".spec.totalReplicas", "integer"),
                AGE,
            ],
        ),
    ]
