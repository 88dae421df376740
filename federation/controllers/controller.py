"""The active controller: its parts, and the lanes that follow the members."""

import asyncio
import functools
import itertools
import time
from typing import Any

import structlog
from prometheus_client import REGISTRY

from federation.api.settings import Settings
from federation.clusters.connection import ClusterConnection, identify
from federation.clusters.registry import AGENT, ClusterRegistry
from federation.controllers import metrics
from federation.controllers.gauges import Gauges
from federation.controllers.scheduling import Scheduler
from federation.controllers.sync.finalizer import Admission
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.lane import Lane
from federation.controllers.sync.planner import plan
from federation.controllers.sync.state import Labels
from federation.controllers.sync.status import Reporter
from federation.controllers.sync.witness import Witness
from federation.controllers.type_configs import TypeConfigController
from federation.controllers.versions import VersionRecorder
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.kube.events import Recorder
from federation.kube.metrics import RequestMetrics
from federation.kube.queue import WorkQueue
from federation.kube.tasks import Supervisor, backoff
from federation.plan.placement.clusters import paused_members

__all__ = ["Controller", "Settings"]

log = structlog.get_logger()

_DRAIN_SECONDS = 1


class Controller:
    def __init__(self, host: Client, settings: Settings) -> None:
        self.synced = asyncio.Event()
        """Set once the host's caches are filled."""
        host.before_write = settings.fence
        host.observers = [RequestMetrics(host.endpoint.server)]
        events = Recorder(host, AGENT)
        check = settings.config.cluster_health_check
        roster = ClusterRegistry(
            host,
            settings.system_namespace,
            check,
            settings.allowed_plugins,
            events,
            settings.shards,
        )
        roster.on_change = self._members_changed
        self._hub = Hub(host, settings, roster, events)
        self._witness = Witness(self._hub)
        self._versions = VersionRecorder(self._hub)
        self._types = TypeConfigController(self._hub)
        self._scheduler = Scheduler(self._hub)
        self._sessions = Supervisor()
        self._conditions: dict[str, tuple[object, ...]] = {}

    async def run(self) -> None:
        """Runs until cancelled, which is safe at any moment."""
        hub = self._hub
        await self._identify_host()
        gauges = Gauges(hub)
        REGISTRY.register(gauges)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(hub.events.run())
                tasks.create_task(hub.roster.run())
                tasks.create_task(self._sessions.run())
                tasks.create_task(hub.revisions.run())
                tasks.create_task(self._scheduler.run())
                # What is not yet listed must not look like something that has been deleted.
                await hub.roster.synced.wait()
                await hub.revisions.secrets.listed.wait()
                await self._scheduler.synced()
                tasks.create_task(self._types.run())
                await self._versions.load()
                tasks.create_task(hub.admissions.run(Admission(hub).admit))
                tasks.create_task(hub.plans.run(functools.partial(plan, hub)))
                tasks.create_task(hub.statuses.run(Reporter(hub, self._versions).report))
                tasks.create_task(self._versions.run())
                await self._types.synced()
                self._versions.forget_ownerless()
                log.info("controller started", federation=hub.federation)
                self.synced.set()
        finally:
            REGISTRY.unregister(gauges)

    async def drain(self) -> None:
        """Gives work under way a moment to finish and be recorded."""
        self._hub.courtesy.waive()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._busy() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def _busy(self) -> bool:
        hub = self._hub
        queues: list[WorkQueue[Any]] = [
            hub.plans,
            hub.statuses,
            self._versions.queue,
            hub.events.queue,
        ]
        queues += [lane.queue for lane in hub.lanes.values() if lane.session and lane.brisk]
        return not all(queue.idle for queue in queues)

    async def _identify_host(self) -> None:
        hub, settings = self._hub, self._hub.settings
        # The identity must not depend on which rights we happen to have today.
        namespace = settings.only_namespace or "kube-system"
        for failures in itertools.count():
            try:
                hub.host_identity = await identify(hub.host, namespace)
                if hub.federation:
                    return
                log.error(f"cannot read namespace {namespace}; grant that, or set spec.identity")
            except KubeError as error:
                log.warning("cannot identify the host", error=str(error))
            await asyncio.sleep(backoff(failures, longest=5))

    def _members_changed(self) -> None:
        hub = self._hub
        if not hub.roster.synced.is_set():
            return
        sites = hub.roster.sites()
        serving = {site.served_as for site in sites.values()}
        for name in serving:
            self._follow(hub.roster.members[name])
        for name in hub.lanes.keys() - serving:
            self._drop_lane(name, heir=sites[name].served_as if name in sites else None)
        # Holds follow their copies to the name that now serves the cluster.
        for name in filter(hub.roster.held, sites.keys() - serving):
            hub.roster.hold(name, None)
        paused = paused_members(sites, (member.cluster for member in hub.roster.members.values()))
        if (sites, paused) != (hub.sites, hub.paused_members):
            hub.sites, hub.paused_members = sites, paused
            labels: dict[str, Labels] = {name: [] for name in serving}
            for _, site in sorted(sites.items()):
                labels[site.served_as].append(site.labels)
            for name, lane in hub.lanes.items():
                lane.labels = labels[name]
            hub.replan_all()
        for lane in hub.lanes.values():
            lane.holds.reconsider()
        self._scheduler.members_changed()

    def _drop_lane(self, name: str, heir: str | None) -> None:
        """`heir` is another name of the same cluster, which takes over what is on record."""
        self._sessions.stop(name)
        lane = self._hub.lanes.pop(name)
        lane.session = None
        lane.queue.metrics.withdraw()
        del self._conditions[name]
        metrics.drop_member(name)
        for kind in self._hub.types.values():
            for key, entry in kind.entries.items():
                if (slot := entry.slots.pop(name, None)) and heir:
                    slot.pending = True
                    entry.slots.setdefault(heir, slot)
                    self._hub.lanes[heir].assign((kind, key), backlog=True)

    def _follow(self, member: ClusterConnection) -> None:
        hub, name = self._hub, member.name
        if name not in hub.lanes:
            hub.lanes[name] = Lane(hub, member, self._witness)
            metrics.add_member(name)
        lane = hub.lanes[name]
        lane.member = member
        condition = member, member.health.finding, member.identity, member.namespace
        if self._conditions.get(name) == condition:
            return
        self._conditions[name] = condition
        if member.health.ready:
            self._sessions.start(name, functools.partial(lane.serve, lane.open()))
        else:
            self._sessions.stop(name)
            lane.close()
