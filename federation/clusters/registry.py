"""The members as they come and go, and their status on the host."""

import asyncio

import msgspec
import structlog

from federation.api.cluster import (
    CLUSTERS,
    BudgetStatus,
    Cluster,
    ClusterStatus,
    HeldRemovals,
    Secret,
)
from federation.api.markers import REVISION_SECRET_TYPE
from federation.api.settings import Settings
from federation.clusters import metrics
from federation.clusters.connection import ClusterConnection
from federation.clusters.credentials import access_to
from federation.clusters.health import ProbeResult
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.clock import Clock
from federation.kube.errors import KubeError, is_gone_or_changed
from federation.kube.events import Recorder
from federation.kube.handlers import Handlers
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.kube.status import write_status
from federation.kube.tasks import Supervisor
from federation.kube.watch import Query
from federation.objects import SECRETS
from federation.plan.holds import UNJUDGED, publish
from federation.plan.placement.clusters import ProbedCluster, cluster_infos
from federation.plan.placement.selection import Clusters

log = structlog.get_logger()

AGENT = "federation-controller"
_MAY_BE_CREDENTIALS = {"fieldSelector": f"type!=helm.sh/release.v1,type!={REVISION_SECRET_TYPE}"}
_WARNINGS = {
    ProbeResult.MALFORMED: "MalformedClusterConfig",
    ProbeResult.NOT_READY: "RetrievingClusterHealthFailed",
    ProbeResult.UNREACHABLE: "RetrievingClusterHealthFailed",
}


class ClusterRegistry:
    def __init__(self, host: Client, settings: Settings, recorder: Recorder, clock: Clock) -> None:
        self.members: dict[str, ClusterConnection] = {}
        self.synced = asyncio.Event()
        self.on_change = Handlers[[]]()
        self.statuses = WorkQueue[str]("clusters", limit=4)
        self._host = host
        self._namespace = settings.system_namespace
        self._check = settings.config.cluster_health_check
        self._allowed_plugins = settings.allowed_plugins
        self._recorder = recorder
        self._clock = clock
        self._shards = settings.shards
        self._renewing_on = host if settings.shards.has_cluster_scope else None
        self._held: dict[str, HeldRemovals | None] = {}
        self._joined_at: dict[str, float] = {}
        self._tasks = Supervisor()
        self._clusters = Informer(msgspec.json.Decoder(Cluster).decode, self._cluster_changed)
        self._secrets = Informer(msgspec.json.Decoder(Secret).decode, self._secret_changed)

    async def run(self) -> None:
        secrets = Query(SECRETS, self._namespace, _MAY_BE_CREDENTIALS)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tasks.run())
            tasks.create_task(self.statuses.run(self._write_status))
            tasks.create_task(self._secrets.run(self._host, secrets))
            await self._secrets.listed.wait()
            tasks.create_task(self._clusters.run(self._host, Query(CLUSTERS, self._namespace)))
            await self._clusters.listed.wait()
            self.synced.set()
            self.on_change()

    def clusters(self) -> Clusters:
        members = self.members.values()
        return cluster_infos(
            ProbedCluster(each.cluster, each.identity, each.health.ready) for each in members
        )

    def held(self, name: str) -> HeldRemovals | None:
        return self._held.get(name)

    def hold(self, name: str, held: HeldRemovals | None) -> None:
        if held and not self._held.get(name):
            message = f"{held.count} removals are held; run `federation approve {name}`"
            log.warning("removals held", cluster=name, count=held.count)
            cluster = self.members[name].cluster.metadata
            self._recorder.record(CLUSTERS, cluster, "RemovalsHeld", message, warning=True)
        self._held[name] = held
        self.statuses.add(name)

    async def store_budget(self, cluster: Cluster, budget: BudgetStatus) -> bool:
        status = msgspec.structs.replace(cluster.status, deletion_budget=budget)
        return await self._store(cluster, status)

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if old and (not new or new.metadata.uid != old.metadata.uid):
            with metrics.UNJOIN_SECONDS.time():
                self._leave(old.metadata.name)
        if new:
            self._connect(new)
        if self.synced.is_set():
            self.on_change()

    def _secret_changed(self, old: Secret | None, new: Secret | None) -> None:
        name = next(secret for secret in (new, old) if secret).metadata.name
        for member in list(self.members.values()):
            if member.cluster.spec.secret_ref.name == name:
                self._connect(member.cluster)
                self.on_change()

    def _leave(self, name: str) -> None:
        log.info("member left", cluster=name)
        self._tasks.stop(name)
        del self.members[name], self._held[name]
        self._joined_at.pop(name, None)

    def _connect(self, cluster: Cluster) -> None:
        name = cluster.metadata.name
        secret = self._secrets.get((self._namespace, cluster.spec.secret_ref.name))
        member = self.members.get(name)
        if member is None:
            self._held[name] = cluster.status.held_removals and UNJUDGED
            self._joined_at[name] = self._clock.monotonic()
        elif member.cluster.spec == cluster.spec and member.secret is secret:
            member.cluster = cluster
            self.statuses.add(name)
            return
        try:
            access = access_to(cluster, secret, self._allowed_plugins)
        except UserError as error:
            member = self.members[name] = ClusterConnection(cluster, None, self._check)
            member.secret = secret
            member.health.finding, member.health.message = ProbeResult.MALFORMED, str(error)
            self._tasks.stop(name)
            self._announce(member)
            return
        if member and member.client and member.client.endpoint == access.endpoint:
            member.client.credentials = access.credentials
            member.probe_now.set()
        else:
            client = Client(access, AGENT)
            client.before_write = self._host.before_write
            fresh = member = self.members[name] = ClusterConnection(cluster, client, self._check)
            self._tasks.start(name, lambda: fresh.run(self._renewing_on, self._health_changed))
        member.cluster, member.secret = cluster, secret

    def _health_changed(self, member: ClusterConnection) -> None:
        if member.health.ready and member.name in self._joined_at:
            metrics.JOIN_SECONDS.observe(self._clock.monotonic() - self._joined_at.pop(member.name))
        self._announce(member)
        self.on_change()

    def _announce(self, member: ClusterConnection) -> None:
        health = member.health
        say = log.warning if health.ready is False else log.info
        say("member health", cluster=member.name, state=health.finding, cause=health.message)
        self.statuses.add(member.name)

    async def _write_status(self, name: str) -> None:
        if not (member := self.members.get(name)):
            return
        cluster, health = member.cluster, member.health
        before = cluster.status
        status = publish(before, self._held[name], self._shards)
        if self._shards.has_cluster_scope:
            status = msgspec.structs.replace(
                status,
                conditions=health.conditions(before.conditions, self._clock.timestamp()),
                kubernetes_version=member.version,
                identity=member.identity,
            )
        if status == before or not status.conditions:
            return
        if not await self._store(cluster, status):
            return self.statuses.retry(name)
        if health.finding in _WARNINGS and status.conditions != before.conditions:
            reason = _WARNINGS[health.finding]
            self._recorder.record(CLUSTERS, cluster.metadata, reason, health.message, warning=True)

    async def _store(self, cluster: Cluster, status: ClusterStatus) -> bool:
        """Conditional, since each replica writes its own part. False if it was not answered."""
        metadata = cluster.metadata
        try:
            version = await write_status(self._host, CLUSTERS, metadata, status)
        except KubeError as error:
            if not is_gone_or_changed(error):
                log.warning("member status not written", cluster=metadata.name, error=str(error))
            return False
        cluster.status, metadata.resource_version = status, version
        return True
