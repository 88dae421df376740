"""Keeps one worker running for each member, and gathers the workers' reports."""

import asyncio

from federation.clusters.connection import ClusterConnection
from federation.clusters.registry import ClusterRegistry
from federation.controllers.resources import FederatedType, ResourceState, ResourceStore
from federation.kube.handlers import Handlers
from federation.kube.tasks import Supervisor
from federation.member import metrics
from federation.member.host import Watch, WorkerOptions
from federation.member.worker import MemberWorker
from federation.plan.copy.readiness import has_status
from federation.plan.placement.clusters import paused_members
from federation.plan.placement.selection import Clusters
from federation.plan.reports import Report
from federation.plan.status import collects_status

SHORTEST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 30


class MemberController:
    def __init__(self, registry: ClusterRegistry, resources: ResourceStore) -> None:
        self.workers: dict[str, MemberWorker] = {}
        """A cluster that has joined under several names has one, under the name that serves it."""
        self.clusters: Clusters = {}
        self.paused = frozenset[str]()
        self.watches: dict[str, Watch] = {}
        self.on_change = Handlers[[]]()
        self._registry = registry
        self._resources = resources
        self._tasks = Supervisor()
        self._started_with: dict[str, tuple[object, ...]] = {}
        self._needing_status: dict[FederatedType, set[ResourceState]] = {}
        resources.on_type_changed.add(self._update_watch)
        resources.on_removed.add(self._unassign)

    async def run(self, options: WorkerOptions) -> None:
        self._registry.on_change.add(lambda: self._registry_changed(options))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._registry.run())
            await self._tasks.run()

    def reports(self, state: ResourceState) -> dict[str, Report]:
        """From each member that should have a copy, or may have one."""
        found = ((name, worker.report(state.copy_id)) for name, worker in self.workers.items())
        return {name: report for name, report in found if report}

    def will_report_soon(self, state: ResourceState) -> bool:
        return any(worker.will_report_soon(state.copy_id) for worker in self.workers.values())

    def seconds_to_wait(self, state: ResourceState) -> float:
        """Zero once every member that answers promptly has reported on the latest decision."""
        waited = self._resources.clock.monotonic() - state.planned_at
        if waited < _LONGEST_WAIT_SECONDS and self.will_report_soon(state):
            # The waits grow, or a long backlog would spend its time on checking.
            return max(SHORTEST_WAIT_SECONDS, waited / 2)
        return 0

    def set_needs_status(self, state: ResourceState, needed: bool) -> None:
        """A type's watches carry whole objects only while one of its resources needs them."""
        states = self._needing_status.get(state.type, set())
        if needed == (state in states):
            return
        (states.add if needed else states.remove)(state)
        if states:
            self._needing_status[state.type] = states
        else:
            del self._needing_status[state.type]
        self._update_watch(state.type)

    def _update_watch(self, type_: FederatedType) -> None:
        watch, config = None, self._resources.settings.config
        if type_.enabled and self._resources.types.get(type_.name) is type_:
            wanted = type_ in self._needing_status or collects_status(config, type_.config)
            watch = Watch(type_.target, wanted and has_status(type_.target))
        if watch != self.watches.get(type_.name):
            self.watches.pop(type_.name, None)
            self.watches.update({type_.name: watch} if watch else {})
            for worker in self.workers.values():
                worker.rewatch(type_.name)

    def _unassign(self, state: ResourceState) -> None:
        self.set_needs_status(state, False)
        for worker in self.workers.values():
            worker.unassign(state.copy_id)

    def _registry_changed(self, options: WorkerOptions) -> None:
        registry = self._registry
        if not registry.synced.is_set():
            return
        clusters = registry.clusters()
        serving = {cluster.served_as for cluster in clusters.values()}
        for name in serving:
            self._start_or_stop(registry.members[name], options)
        for name in self.workers.keys() - serving:
            self._remove_worker(name, clusters[name].served_as if name in clusters else None)
        # Holds follow their copies to the name that now serves the cluster.
        for name in filter(registry.held, clusters.keys() - serving):
            registry.hold(name, None)
        paused = paused_members(clusters, (each.cluster for each in registry.members.values()))
        if (clusters, paused) != (self.clusters, self.paused):
            self.clusters, self.paused = clusters, paused
            labels: dict[str, list[dict[str, str]]] = {name: [] for name in serving}
            for _, cluster in sorted(clusters.items()):
                labels[cluster.served_as].append(cluster.labels)
            for name, worker in self.workers.items():
                worker.store.set_labels(labels[name])
            self._resources.invalidate(self._resources, backlog=True)
        for worker in self.workers.values():
            worker.budget.reconsider()
        self.on_change()

    def _start_or_stop(self, member: ClusterConnection, options: WorkerOptions) -> None:
        name = member.name
        if name not in self.workers:
            self.workers[name] = MemberWorker(member, options)
            metrics.add_member(name)
        conditions = member, member.health.finding, member.identity, member.namespace
        if self._started_with.get(name) == conditions:
            return
        self._started_with[name] = conditions
        if member.health.ready:
            self._tasks.start(name, self.workers[name].start(member))
        else:
            self._tasks.stop(name)
            self.workers[name].stop(member)

    def _remove_worker(self, name: str, successor: str | None) -> None:
        """`successor` is another name of the same cluster."""
        self._tasks.stop(name)
        worker = self.workers.pop(name)
        worker.stop(worker.store.connection)
        worker.queue.metrics.unregister()
        del self._started_with[name]
        metrics.drop_member(name)
        if successor:
            self.workers[successor].take_over(worker)
