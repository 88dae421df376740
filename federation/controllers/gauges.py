"""The state of the fleet, read off at each scrape."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from federation.api.federated import State
from federation.clusters.credentials import expiry_of
from federation.clusters.health import ProbeResult
from federation.clusters.registry import ClusterRegistry
from federation.controllers.members import MemberController
from federation.controllers.propagation.planner import plan_seconds
from federation.controllers.resources import ResourceStore
from federation.member import metrics
from federation.plan.reports import state_of

_MOST_CONTESTED_FIELDS = 100
_MEMBER_STATES = {ProbeResult.READY: "ready", ProbeResult.UNREACHABLE: "offline"}


@dataclass(eq=False)
class Gauges(Collector):
    """Must be collected on the event loop, whose state it walks."""

    _registry: ClusterRegistry
    _resources: ResourceStore
    _members: MemberController

    @contextmanager
    def exported(self) -> Iterator[None]:
        REGISTRY.register(self)
        try:
            yield
        finally:
            REGISTRY.unregister(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._clusters()
        yield from self._copies()
        yield self._pauses()
        yield self._oldest_deletion()
        yield GaugeMetricFamily("federation_tasks", "Tasks alive.", len(asyncio.all_tasks()))

    def _pauses(self) -> Metric:
        pauses = GaugeMetricFamily("federation_paused", "Pauses in force.", labels=["scope"])
        pauses.add_metric(["federation"], self._resources.settings.config.paused)
        pauses.add_metric(["member"], len(self._members.paused))
        pauses.add_metric(["resource"], sum(state.resource.paused for state in self._resources))
        return pauses

    def _oldest_deletion(self) -> Metric:
        finalized = (state.metadata for state in self._resources if state.resource.has_finalizer)
        since = min(filter(None, (each.deletion_timestamp for each in finalized)), default="")
        now = self._resources.clock.now()
        age = (now - datetime.fromisoformat(since)).total_seconds() if since else 0
        return GaugeMetricFamily(
            "federation_oldest_deletion_seconds", "Age of the oldest unfinished deletion.", age
        )

    def _clusters(self) -> Iterator[Metric]:
        registry = self._registry
        states = GaugeMetricFamily(
            "kubefedcluster_total",
            "1 for the state that a member is in.",
            labels=["cluster", "state"],
        )
        held = GaugeMetricFamily(
            "federation_held_removals", "Removals that wait for approval.", labels=["cluster"]
        )
        expiry = GaugeMetricFamily(
            "federation_credentials_expiry_timestamp_seconds",
            "When a member's credentials expire.",
            labels=["cluster"],
        )
        for name, member in registry.members.items():
            if finding := member.health.finding:
                for state in "ready", "notready", "offline":
                    states.add_metric(
                        [name, state], state == _MEMBER_STATES.get(finding, "notready")
                    )
            removals = registry.held(name)
            held.add_metric([name], removals.count if removals else 0)
            if member.secret and (expires := expiry_of(member.secret)):
                expiry.add_metric([name], expires)
        yield GaugeMetricFamily("joined_cluster_total", "Joined members.", len(registry.members))
        yield from (states, held, expiry)

    def _copies(self) -> Iterator[Metric]:
        states = Counter({(name, State.OK): 0 for name in self._members.workers})
        fields = Counter[tuple[str, ...]]()
        for owner in self._resources:
            behind = owner.decision.behind if owner.decision else ()
            for name, report in self._members.reports(owner).items():
                if report.listed:
                    states[name, state_of(report, name in behind)[0]] += 1
                for field, manager in report.contested:
                    fields[name, owner.type.name, field, manager] += 1
        copies = GaugeMetricFamily(
            "federation_copies", "Copies by state.", labels=["cluster", "state"]
        )
        for (name, state), count in states.items():
            copies.add_metric([name, state.value or "OK"], count)
        contested = GaugeMetricFamily(
            "federation_contested_fields",
            "Copies in which another manager keeps changing a field of ours.",
            labels=["cluster", "type", "field", "manager"],
        )
        for labels, count in fields.most_common(_MOST_CONTESTED_FIELDS):
            contested.add_metric(labels, count)
        yield from (copies, contested)


class _Histograms(Collector):
    """These outlast a controller, which is replaced when its configuration or shards change."""

    def collect(self) -> Iterator[Metric]:
        planning = HistogramMetricFamily(
            "reconcile_federated_resources_duration_seconds", "Time to plan one resource."
        )
        plan_seconds.add_to(planning, [])
        yield from (planning, *metrics.histograms())


REGISTRY.register(_Histograms())
