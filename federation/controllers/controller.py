"""Builds the controllers, and starts them in order."""

import asyncio
import itertools
from typing import Any

import structlog

from federation.api.settings import Settings
from federation.clusters.connection import identify
from federation.clusters.registry import AGENT, ClusterRegistry
from federation.controllers.gauges import Gauges
from federation.controllers.inputs import PlanInputs
from federation.controllers.members import MemberController
from federation.controllers.propagation.deletion_check import LiveDeletionCheck
from federation.controllers.propagation.finalizer import FinalizerController
from federation.controllers.propagation.owners import ResourceOwners
from federation.controllers.propagation.planner import Planner
from federation.controllers.propagation.status import StatusController
from federation.controllers.resources import ResourceStore
from federation.controllers.rollout.controller import RolloutController
from federation.controllers.rollout.revisions import RevisionStore
from federation.controllers.scheduling import Scheduler
from federation.controllers.throttle import StatusThrottle
from federation.controllers.type_configs import TypeConfigController
from federation.controllers.versions import VersionRecorder
from federation.kube.client import Client
from federation.kube.clock import Clock
from federation.kube.errors import KubeError
from federation.kube.events import Recorder
from federation.kube.metrics import RequestMetrics
from federation.kube.queue import WorkQueue
from federation.kube.tasks import backoff
from federation.member.host import WorkerOptions
from federation.member.limiter import FleetLoad

log = structlog.get_logger()

_DRAIN_SECONDS = 1


class Controller:
    def __init__(self, host: Client, settings: Settings, clock: Clock) -> None:
        self.synced = asyncio.Event()
        """Set once the host's caches are filled."""
        host.before_write = settings.fence
        host.observers = [RequestMetrics(host.endpoint.server)]
        self._host = host
        self._clock = clock
        self._load = FleetLoad()
        self._throttle = StatusThrottle(self._load, clock)
        self._events = Recorder(host, AGENT, clock)
        self._registry = ClusterRegistry(host, settings, self._events, clock)
        self._resources = ResourceStore(settings, self._events, clock)
        self._members = MemberController(self._registry, self._resources)
        self._queues: list[WorkQueue[Any]] = [self._events.queue]

    async def run(self) -> None:
        """Runs until cancelled, which is safe at any moment."""
        host, resources, members = self._host, self._resources, self._members
        registry, throttle = self._registry, self._throttle
        federation = await self._identify()
        types = TypeConfigController(host, resources)
        revisions = RevisionStore(host, resources)
        versions = VersionRecorder(host, resources, members, throttle)
        inputs = PlanInputs(federation, resources, members, revisions)
        scheduler = Scheduler(host, resources, members, inputs)
        rollouts = RolloutController(resources, members, revisions)
        finalizers = FinalizerController(host, resources, members, throttle)
        planner = Planner(resources, members, inputs, finalizers, scheduler, versions)
        statuses = StatusController(
            host, resources, members, throttle, finalizers, rollouts, scheduler, versions
        )
        owners = ResourceOwners(resources, inputs, planner, statuses, scheduler, versions)
        check = LiveDeletionCheck(host, resources, registry)
        shared = federation, resources.settings, self._clock, members.watches, self._load
        options = WorkerOptions(*shared, owners, check, budgets=registry, listener=owners)
        self._queues += [planner.queue, rollouts.queue, statuses.queue, finalizers.deletions]
        self._queues.append(versions.queue)

        with Gauges(registry, resources, members).exported():
            async with asyncio.TaskGroup() as tasks:
                for job in (
                    self._events.run(),
                    members.run(options),
                    revisions.run(),
                    scheduler.run(),
                ):
                    tasks.create_task(job)
                # What has not been listed yet must not be mistaken for something deleted.
                await registry.synced.wait()
                await revisions.secrets.listed.wait()
                await scheduler.synced()
                tasks.create_task(types.run())
                await versions.load()
                for each in finalizers, planner, rollouts, statuses, versions:
                    tasks.create_task(each.run())
                await types.synced()
                versions.forget_ownerless()
                log.info("controller started", federation=federation)
                self.synced.set()

    async def drain(self) -> None:
        """Gives the work under way a moment to finish and be recorded."""
        self._throttle.lift()
        deadline = self._clock.monotonic() + _DRAIN_SECONDS
        while self._is_busy() and self._clock.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def _is_busy(self) -> bool:
        workers = self._members.workers.values()
        queues = [worker.queue for worker in workers if worker.store.cache and worker.is_fast]
        return not all(queue.idle for queue in self._queues + queues)

    async def _identify(self) -> str:
        """Returns the name of this federation, which goes into every stamp."""
        settings, failures = self._resources.settings, itertools.count()
        # The name must not depend on which rights we happen to have today.
        namespace = settings.only_namespace or "kube-system"
        while True:
            try:
                if identity := settings.config.identity or await identify(self._host, namespace):
                    return identity
                log.error(f"cannot read namespace {namespace}; grant that, or set spec.identity")
            except KubeError as error:
                log.warning("cannot identify the host", error=str(error))
            await asyncio.sleep(backoff(next(failures), longest=5))
