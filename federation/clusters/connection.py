"""One joined cluster: its connection, its health and which cluster it is."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Self

import msgspec

from federation.api import markers
from federation.api.cluster import Cluster, Secret
from federation.api.config import HealthCheck
from federation.api.durations import seconds
from federation.clusters import metrics
from federation.clusters.health import ClusterHealth, ProbeResult
from federation.clusters.renewal import keep_renewed
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.metrics import RequestMetrics
from federation.kube.tasks import backoff, wait_for
from federation.objects import NAMESPACES, Object, Wire

# A member that is down is probed this often at least, so that it is used as soon as it answers.
_LONGEST_PAUSE_WHILE_DOWN = 1
_PROBES_REMEMBERED = 6


class _Version(Wire):
    git_version: str = ""


async def identify(client: Client, *namespaces: str) -> str:
    """The uid of the first of these namespaces that we may read; else empty."""
    for name in filter(None, namespaces):
        try:
            if namespace := await client.read(NAMESPACES, ("", name), Object, METADATA):
                return namespace.metadata.uid
        except ApiError as error:
            if error.code != 403:
                raise
    return ""


class ClusterConnection:
    """Lasts while the KubeFedCluster names the same endpoint, even if its credentials change."""

    def __init__(self, cluster: Cluster, client: Client | None, check: HealthCheck) -> None:
        self.name = cluster.metadata.name
        self.cluster = cluster
        self.secret: Secret | None = None
        self.client = client
        self.health = ClusterHealth(check, was_ready=cluster.status.ready)
        self.identity = cluster.status.identity
        self.version = cluster.status.kubernetes_version
        self._round_trips = deque[float](maxlen=_PROBES_REMEMBERED)
        self.probe_now = asyncio.Event()

    @property
    def namespace(self) -> str:
        return self.cluster.metadata.annotations.get(markers.ONLY_NAMESPACE, "")

    @property
    def round_trip(self) -> float:
        """The quickest of the latest probes, since load delays some but distance delays all."""
        return min(self._round_trips, default=0)

    async def run(self, host: Client | None, on_change: Callable[[Self], None]) -> None:
        """Given the host, it also keeps a short-lived token renewed there."""
        if self.client is None:
            return
        requests = RequestMetrics(self.client.endpoint.server)
        self.client.observers.append(requests)
        try:
            async with self.client as client, asyncio.TaskGroup() as tasks:
                if host:
                    tasks.create_task(keep_renewed(host, client, lambda: self.secret))
                await self._keep_probing(client, on_change)
        finally:
            requests.unregister()

    async def _keep_probing(self, client: Client, on_change: Callable[[Self], None]) -> None:
        while True:
            before = self.health.finding, self.identity, self.version
            with metrics.PROBE_SECONDS.time():
                await self._probe(client)
            if before != (self.health.finding, self.identity, self.version):
                on_change(self)
            await wait_for(self.probe_now, self._pause())

    def _pause(self) -> float:
        period = seconds(self.health.check.period)
        if self.health.ready:
            return period
        return backoff(self.health.failures, min(period, _LONGEST_PAUSE_WHILE_DOWN), shortest=0.1)

    async def _probe(self, client: Client) -> None:
        timeout = seconds(self.health.check.timeout)
        try:
            started = time.monotonic()
            answer = await client.request("GET", "/healthz", accept="*/*", timeout=timeout)
            self._round_trips.append(time.monotonic() - started)
            if answer.strip() != b"ok":
                return self.health.record(ProbeResult.NOT_READY, "/healthz did not answer ok")
            # After any gap, another cluster may be behind the address.
            if not self.health.successes:
                with metrics.CONNECTION_SECONDS.time():
                    await self._identify(client, timeout)
        except (KubeError, msgspec.DecodeError) as error:
            refused = isinstance(error, ApiError) and error.code in (401, 403)
            advice = "the member refused our credentials; renew its Secret or join it again"
            return self.health.record(
                ProbeResult.UNREACHABLE, advice if refused else str(error)[:512]
            )
        self.health.record(ProbeResult.READY)

    async def _identify(self, client: Client, timeout: float) -> None:
        system_namespace = self.cluster.metadata.namespace
        self.identity = await identify(client, "kube-system", system_namespace, self.namespace)
        version = await client.request("GET", "/version", timeout=timeout)
        self.version = msgspec.json.decode(version, type=_Version).git_version
