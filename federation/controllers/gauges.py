"""The state of the fleet, read off at each scrape."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from federation.api.federated import State
from federation.clusters.credentials import expiry_of
from federation.clusters.health import ProbeResult
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.status import state_of

_MOST_FIGHTS = 100
_MEMBER_STATES = {ProbeResult.READY: "ready", ProbeResult.UNREACHABLE: "offline"}


class Gauges(Collector):
    """Must be collected on the event loop, whose state it walks."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        yield from self._members()
        yield from self._copies()
        yield self._pauses()
        yield self._fights()
        yield GaugeMetricFamily("federation_tasks", "Tasks alive.", len(asyncio.all_tasks()))

    def _pauses(self) -> Metric:
        hub = self._hub
        pauses = GaugeMetricFamily("federation_paused", "Pauses in force.", labels=["scope"])
        entries = (entry for kind in hub.types.values() for entry in kind.entries.values())
        pauses.add_metric(["federation"], hub.settings.config.paused)
        pauses.add_metric(["member"], len(hub.paused_members))
        pauses.add_metric(["resource"], sum(entry.resource.paused for entry in entries))
        return pauses

    def _fights(self) -> Metric:
        counts = Counter(
            (name, kind.name, field, manager)
            for kind in self._hub.types.values()
            for entry in kind.entries.values()
            for name, slot in entry.slots.items()
            if slot.fight and slot.outcome and slot.outcome.state is State.FIELD_CONFLICT
            for field, manager in slot.fight.fields
        )
        fights = GaugeMetricFamily(
            "federation_contested_fields",
            "Copies in which another manager keeps changing a field of ours.",
            labels=["cluster", "type", "field", "manager"],
        )
        for labels, count in counts.most_common(_MOST_FIGHTS):
            fights.add_metric(labels, count)
        return fights

    def _members(self) -> Iterator[Metric]:
        roster = self._hub.roster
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
        for name, member in roster.members.items():
            if finding := member.health.finding:
                for state in "ready", "notready", "offline":
                    states.add_metric(
                        [name, state], state == _MEMBER_STATES.get(finding, "notready")
                    )
            removals = roster.held(name)
            held.add_metric([name], removals.count if removals else 0)
            if member.secret and (expires := expiry_of(member.secret)):
                expiry.add_metric([name], expires)
        yield GaugeMetricFamily("joined_cluster_total", "Joined members.", len(roster.members))
        yield from (states, held, expiry)

    def _copies(self) -> Iterator[Metric]:
        lanes = self._hub.lanes
        counts = Counter({(name, State.OK): 0 for name in lanes})
        deletions = []
        for kind in self._hub.types.values():
            for entry in kind.entries.values():
                if (
                    since := entry.resource.metadata.deletion_timestamp
                ) and entry.resource.has_finalizer:
                    deletions.append(since)
                for name, slot in entry.slots.items():
                    if slot.listed:
                        counts[name, state_of(entry, slot, lanes[name])[0]] += 1
        copies = GaugeMetricFamily(
            "federation_copies", "Copies by state.", labels=["cluster", "state"]
        )
        for (name, state), count in counts.items():
            copies.add_metric([name, state.value or "OK"], count)
        oldest = (
            time.time() - datetime.fromisoformat(min(deletions)).timestamp() if deletions else 0
        )
        yield copies
        yield GaugeMetricFamily(
            "federation_oldest_deletion_seconds", "Age of the oldest unfinished deletion.", oldest
        )
