"""What the controller's decisions rest on, as a command sees it. No I/O."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from federation.api.cluster import Cluster
from federation.api.federated import Federated, State
from federation.api.scheduling import Preference, PreferenceSpec
from federation.api.settings import Settings
from federation.api.typeconfig import TypeConfig
from federation.clusters.outage import reported_outage
from federation.objects import Key
from federation.plan.decision import PlanInput
from federation.plan.intents import Hold
from federation.plan.placement.clusters import as_reported, paused_members
from federation.plan.placement.selection import Clusters
from federation.plan.render.template import SchemaSource

NO_SCHEMA = Hold(State.APPLY_OVERRIDES_FAILED, "the member's schema is not at hand")


@dataclass(frozen=True)
class HostSnapshot:
    settings: Settings
    clusters: Clusters
    paused_members: frozenset[str]
    namespaces: dict[Key, Federated]
    preferences: dict[Key, PreferenceSpec]
    outages: dict[str, Hold]

    @classmethod
    def of(
        cls,
        settings: Settings,
        clusters: Collection[Cluster],
        namespaces: Iterable[Federated],
        preferences: Iterable[Preference],
    ) -> "HostSnapshot":
        """Of two namespaces or preferences with one name, the later counts."""
        sites, scheduling = as_reported(clusters), settings.config.enabled("SchedulerPreferences")
        return cls(
            settings,
            sites,
            paused_members(sites, clusters),
            {each.key: each for each in namespaces},
            {each.key: each.spec for each in preferences if scheduling and each.spec},
            {c.metadata.name: hold for c in clusters if (hold := reported_outage(c))},
        )

    def preference(self, config: TypeConfig, resource: Federated) -> PreferenceSpec | None:
        found = self.preferences.get(resource.key)
        return found if found and found.target_kind == config.spec.federated_type.kind else None

    def input_for(
        self,
        config: TypeConfig,
        resource: Federated,
        federation: str = "",
        schemas: SchemaSource = lambda _member, _resource: NO_SCHEMA,
    ) -> PlanInput:
        """Without the last two, it is good for where copies go, but not for rendering them."""
        settings, home = self.settings.config, resource.metadata.namespace
        return PlanInput(
            federation,
            config.target,
            self.clusters,
            schemas,
            self.namespaces.get((home, home)),
            namespace_required=not self.settings.only_namespace,
            system_namespace=self.settings.system_namespace,
            adopt=settings.sync_controller.adopt_resources == "Enabled",
            sharded=settings.sharding == "Enabled",
            enabled=config.spec.propagation == "Enabled" and settings.enabled("PushReconciler"),
            paused=settings.paused,
            paused_members=self.paused_members,
            has_preference=self.preference(config, resource) is not None,
            outage=self.outages.get,
        )
