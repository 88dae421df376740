"""One controller process: start-up checks, leader election, reconfiguration and shutdown."""

import asyncio
import contextlib
import signal
from dataclasses import dataclass

import structlog
from prometheus_client import Gauge

from federation import __version__
from federation.api.cluster import CLUSTERS
from federation.api.config import ConfigSpec, Scope
from federation.api.markers import LEADER_LEASE
from federation.api.settings import Settings
from federation.api.shards import ShardSet
from federation.api.typeconfig import TYPE_CONFIGS
from federation.clusters.registry import AGENT
from federation.controllers.controller import Controller
from federation.kube.access import Access
from federation.kube.client import METADATA_LIST, Client
from federation.kube.clock import Clock
from federation.kube.errors import ApiError, KubeError, Unreachable
from federation.kube.tasks import backoff, first_of
from federation.manager import memory
from federation.manager.configuration import load_config, next_config
from federation.manager.leadership import Leadership, new_identity
from federation.manager.probes import serving
from federation.objects import CRDS, SECRETS, Json

log = structlog.get_logger()

_DRAIN_SECONDS = 1.5
_MAX_BACKOFF = 2

_LEADING = Gauge("leader_election_master_status", "1 on the replica that may write.", ["name"])


@dataclass(frozen=True)
class ReplicaOptions:
    system_namespace: str
    metrics_addr: str
    healthz_addr: str
    elect: bool
    allowed_plugins: frozenset[str]
    default_scope: Scope
    wanted_config: Json | None
    in_pod: bool


class _OutdatedCRDs(KubeError):
    pass


class Replica:
    def __init__(self, access: Access, options: ReplicaOptions) -> None:
        self._access = access
        self._options = options
        self._identity = new_identity()
        # Locks have connections of their own, so that no backlog of writes delays a renewal.
        self._client = Client(access, AGENT)
        self._leadership: Leadership | None = None
        self._controller: Controller | None = None

    async def run(self) -> None:
        """Runs until SIGTERM or SIGINT."""
        options = self._options
        _LEADING.labels(LEADER_LEASE).set_function(self._leading)
        async with self._client, serving(options.metrics_addr, options.healthz_addr, self._ready):
            try:
                await first_of(self._until_signal(), self._serve())
            finally:
                if self._leadership:
                    await self._leadership.resign()
        log.info("stopped")

    def _leading(self) -> bool:
        return self._leadership is not None and self._leadership.leading

    def _ready(self) -> bool:
        if self._controller:
            return self._controller.synced.is_set()
        return self._leadership is not None and self._leadership.standing_by

    async def _until_signal(self) -> None:
        stop = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await stop.wait()
        await self._drain()

    async def _drain(self) -> None:
        if self._controller:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._controller.drain()

    async def _serve(self) -> None:
        config, leadership = await self._start()
        log.info(
            "started",
            version=__version__,
            identity=self._identity,
            host=self._access.endpoint.server,
            namespace=self._options.system_namespace,
        )
        memory.tune_after_startup()
        while True:
            config = await self._serve_until_changed(config, leadership)
            log.info("the configuration changed; starting afresh")
            leadership = self._new_leadership(config)

    async def _serve_until_changed(self, config: ConfigSpec, leadership: Leadership) -> ConfigSpec:
        self._leadership = leadership
        async with asyncio.TaskGroup() as tasks:
            electing = tasks.create_task(
                leadership.run(lambda shards: self._lead(config, leadership, shards), self._drain)
            )
            changed = await next_config(self._client, self._options.system_namespace, config)
            electing.cancel()  # Without draining: the change may be an emergency stop.
        if changed.sharding != config.sharding:
            await leadership.resign()
        return changed

    async def _lead(self, config: ConfigSpec, leadership: Leadership, shards: ShardSet) -> None:
        options = self._options
        settings = Settings(
            options.system_namespace, config, options.allowed_plugins, leadership.fence, shards
        )
        log.info("leading")
        try:
            async with Client(self._access, AGENT) as host:
                self._controller = Controller(host, settings, Clock())
                await self._controller.run()
        finally:
            self._controller = None

    def _new_leadership(self, config: ConfigSpec) -> Leadership:
        namespace, elect = self._options.system_namespace, self._options.elect
        return Leadership(self._client, namespace, self._identity, config, elect)

    async def _start(self) -> tuple[ConfigSpec, Leadership]:
        """In a pod, retries errors that may be transient. Elsewhere, fails on the first error."""
        failures, reported = 0, ""
        while True:
            try:
                return await self._check_host()
            except KubeError as error:
                if not (self._options.in_pod and _is_transient(error)):
                    raise
                if str(error) != reported:
                    reported = str(error)
                    log.warning("waiting for the host and for Federation's CRDs", error=reported)
            await asyncio.sleep(backoff(failures, _MAX_BACKOFF))
            failures += 1

    async def _check_host(self) -> tuple[ConfigSpec, Leadership]:
        options, client = self._options, self._client
        namespace = options.system_namespace
        for type_ in CLUSTERS, TYPE_CONFIGS, SECRETS:
            path = type_.path(namespace)
            await client.request("GET", path, {"limit": "1"}, accept=METADATA_LIST, timeout=10)
        # Older schemas would silently drop the status fields in which holds are recorded.
        crd = await client.read(CRDS, ("", CLUSTERS.name), Json)
        if not (crd and _has_status_field(crd, "deletionBudget")):
            raise _OutdatedCRDs(
                "the host's CRDs are KubeFed's or an older release's; run `federation install`"
            )
        config = await load_config(client, namespace, options.default_scope, options.wanted_config)
        leadership = self._new_leadership(config)
        await leadership.check()
        return config, leadership


def _has_status_field(crd: Json, name: str) -> bool:
    schemas = (v.get("schema", {}).get("openAPIV3Schema", {}) for v in crd["spec"]["versions"])
    statuses = (schema.get("properties", {}).get("status", {}) for schema in schemas)
    return any(name in status.get("properties", {}) for status in statuses)


def _is_transient(error: KubeError) -> bool:
    """True for an outage, and for CRDs that the chart's installer has yet to create or upgrade."""
    if isinstance(error, ApiError):
        return error.code in (404, 429) or error.code >= 500
    return isinstance(error, Unreachable | _OutdatedCRDs)
