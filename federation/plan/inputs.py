"""The one place where the inputs of a decision are put together, for controller and commands."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from federation.api.cluster import Cluster
from federation.api.config import ConfigSpec
from federation.api.federated import Federated, State
from federation.api.scheduling import Preference, PreferenceSpec
from federation.api.settings import Settings
from federation.api.typeconfig import TypeConfig
from federation.objects import Key
from federation.plan.decision import DeletedWith, PlanInput
from federation.plan.intents import Hold
from federation.plan.placement.clusters import as_reported, paused_members
from federation.plan.placement.selection import Clusters
from federation.plan.render.template import OutageSource, SchemaSource

NO_SCHEMA = Hold(State.APPLY_OVERRIDES_FAILED, "the member's schema is not at hand")


def is_enabled(config: TypeConfig, settings: ConfigSpec) -> bool:
    wanted = config.spec.propagation == "Enabled" and config.metadata.deletion_timestamp is None
    return wanted and settings.enabled("PushReconciler")


def reported_outage(cluster: Cluster) -> Hold | None:
    """Set if the member's status on the host says that it is not ready."""
    status = cluster.status
    if status.ready or not status.conditions:
        return None
    return Hold(State.CLUSTER_NOT_READY, status.conditions[0].message)


@dataclass(frozen=True)
class HostSnapshot:
    """Everything on the host, besides a resource itself, that its decision depends on."""

    settings: Settings
    clusters: Clusters
    paused_members: frozenset[str]
    namespaces: Mapping[Key, Federated]
    preferences: Mapping[Key, PreferenceSpec]
    outages: Mapping[str, Hold] = field(default_factory=dict)
    namespaces_unreadable: bool = False

    @classmethod
    def of(
        cls,
        settings: Settings,
        clusters: Collection[Cluster],
        namespaces: Iterable[Federated],
        preferences: Iterable[Preference],
    ) -> "HostSnapshot":
        """From listed objects. Of two with the same name, the later one counts."""
        infos, scheduling = as_reported(clusters), settings.config.enabled("SchedulerPreferences")
        return cls(
            settings,
            infos,
            paused_members(infos, clusters),
            {each.key: each for each in namespaces},
            {each.key: each.spec for each in preferences if scheduling and each.spec},
            {c.metadata.name: hold for c in clusters if (hold := reported_outage(c))},
        )

    def preference(self, config: TypeConfig, resource: Federated) -> PreferenceSpec | None:
        found = self.preferences.get(resource.key)
        return found if found and found.target_kind == config.spec.federated_type.kind else None

    def is_paused(self, member: str, namespace: str) -> bool:
        federated = self.namespaces.get((namespace, namespace))
        paused = self.settings.config.paused or member in self.paused_members
        return paused or (federated is not None and federated.paused)

    def input_for(
        self,
        config: TypeConfig,
        resource: Federated,
        federation: str = "",
        schemas: SchemaSource = lambda _member, _type: NO_SCHEMA,
        outage: OutageSource | None = None,
        revisions: Mapping[int, bytes] | None = None,
        deleted_with: DeletedWith | None = None,
    ) -> PlanInput:
        """The first two arguments are enough to tell where copies go, but not to render them."""
        settings, namespace = self.settings, resource.metadata.namespace
        return PlanInput(
            federation,
            config.target,
            self.clusters,
            schemas,
            self.namespaces.get((namespace, namespace)),
            namespace_required=self.namespaces_unreadable or not settings.only_namespace,
            system_namespace=settings.system_namespace,
            adopt=settings.adopts,
            sharded=settings.config.sharding == "Enabled",
            enabled=is_enabled(config, settings.config),
            deleted_with=deleted_with or DeletedWith.NOTHING,
            paused=settings.config.paused,
            paused_members=self.paused_members,
            has_preference=self.preference(config, resource) is not None,
            revisions=revisions or {},
            outage=outage or self.outages.get,
        )
