"""Starts, changes and stops the syncing of each type, as its FederatedTypeConfig says."""

import asyncio
import itertools

import msgspec
import structlog
from msgspec.structs import replace

from federation.api import markers
from federation.api.crds.inference import implied_type_config, type_of_crd
from federation.api.markers import TARGET
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig, TypeConfigStatus
from federation.controllers.resources import FederatedType, ResourceStore
from federation.kube.client import METADATA_LIST, Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.kube.tasks import Supervisor, backoff
from federation.kube.watch import Query
from federation.objects import CRDS, Json, Object
from federation.plan.names import is_namespace
from federation.plan.status import collects_status

log = structlog.get_logger()


class TypeConfigController:
    """A type whose config is deleted stays here, disabled, for as long as its CRD exists.

    That way its resources can say why nothing happens, and can release their copies when the CRD
    is deleted.
    """

    def __init__(self, host: Client, resources: ResourceStore) -> None:
        self.statuses = WorkQueue[str]("types", limit=2)
        self._host = host
        self._resources = resources
        self._settings = resources.settings
        self._tasks = Supervisor()
        self._configs = Informer(msgspec.json.Decoder(TypeConfig).decode, self._config_changed)
        self._answered = asyncio.Event()
        resources.on_watch_changed.add(self._watch_changed)

    async def run(self) -> None:
        query = Query(TYPE_CONFIGS, self._settings.system_namespace)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tasks.run())
            tasks.create_task(self.statuses.run(self._write_status))
            tasks.create_task(self._configs.run(self._host, query))
            if not self._settings.only_namespace:
                tasks.create_task(self._find_unconfigured())

    async def synced(self) -> None:
        await self._configs.listed.wait()
        while not all(type_.informer.answered for type_ in self._resources.types.values()):
            self._answered.clear()
            await self._answered.wait()

    async def _find_unconfigured(self) -> None:
        """Takes on, disabled, the types whose configs were deleted before we started."""
        await self._configs.listed.wait()
        for failures in itertools.count():
            try:
                for crd in await self._host.list_all(CRDS, Object, accept=METADATA_LIST):
                    target = crd.metadata.annotations.get(TARGET)
                    if target and target not in self._resources.types:
                        raw = await self._host.get(CRDS, crd.key)
                        if raw and target not in self._resources.types:
                            federated = type_of_crd(msgspec.json.decode(raw))
                            self._add(implied_type_config(federated, target))
                return
            except KubeError as error:
                log.warning("cannot look for types without a config", error=str(error))
            await asyncio.sleep(backoff(failures, longest=300))

    def _config_changed(self, old: TypeConfig | None, new: TypeConfig | None) -> None:
        name = next(config for config in (new, old) if config).metadata.name
        type_ = self._resources.types.get(name)
        if new and type_ and (new.target, new.federated) != (type_.target, type_.federated):
            self._remove(type_)
            type_ = None
        if new and not type_ and self._is_usable(new):
            type_ = self._add(new)
        if type_:
            self._configure(type_, new)
        self.statuses.add(name)

    def _is_usable(self, config: TypeConfig) -> bool:
        target, federated = config.target, config.federated
        if self._settings.only_namespace and not federated.namespaced:
            return False
        # The name is what keeps two configs from managing one type.
        fitting = federated.namespaced == (target.namespaced or is_namespace(target))
        if not (fitting and config.metadata.name == target.name):
            log.error("type config ignored: wrong name or scope", type=config.metadata.name)
            return False
        return True

    def _add(self, config: TypeConfig) -> FederatedType:
        type_ = self._resources.add_type(config)
        query = Query(type_.federated, self._settings.only_namespace)
        self._tasks.start(type_.name, lambda: type_.informer.run(self._host, query))
        return type_

    def _configure(self, type_: FederatedType, config: TypeConfig | None) -> None:
        was_enabled = type_.enabled
        disabled = replace(type_.config, spec=replace(type_.config.spec, propagation="Disabled"))
        self._resources.configure_type(type_, config or disabled)
        if type_.enabled != was_enabled:
            log.info("type configured", type=type_.name, enabled=type_.enabled)

    def _remove(self, type_: FederatedType) -> None:
        self._tasks.stop(type_.name)
        self._resources.remove_type(type_)
        self._answered.set()

    def _watch_changed(self, type_: FederatedType) -> None:
        error = type_.informer.error
        if error:
            log.warning("cannot watch the host", type=type_.name, error=str(error))
        if isinstance(error, ApiError) and error.code == 404 and not self._config(type_.name):
            return self._remove(type_)
        self._answered.set()
        self.statuses.add(type_.name)

    def _config(self, name: str) -> TypeConfig | None:
        return self._configs.get((self._settings.system_namespace, name))

    async def _write_status(self, name: str) -> None:
        config, type_ = self._config(name), self._resources.types.get(name)
        if config is None or (type_ and not type_.informer.answered):
            return
        if not self._settings.shards.has_cluster_scope:
            return
        running = bool(type_ and type_.enabled and type_.informer.listed.is_set())
        status = TypeConfigStatus(
            config.metadata.generation,
            _running(running),
            _running(running and collects_status(self._settings.config, config)),
        )
        host, metadata = self._host, config.metadata
        try:
            if markers.TYPE_CONFIG_FINALIZER in metadata.finalizers:
                others = [f for f in metadata.finalizers if f != markers.TYPE_CONFIG_FINALIZER]
                patch: Json = {"resourceVersion": metadata.resource_version, "finalizers": others}
                await host.patch(TYPE_CONFIGS, config.key, {"metadata": patch})
            elif status != config.status:
                answer = await host.patch(TYPE_CONFIGS, config.key, {"status": status}, "status")
                self._configs.record_write(host.decode(answer, TypeConfig))
        except KubeError as error:
            log.warning("type status not written", type=name, error=str(error))
            self.statuses.retry(name)


def _running(running: bool) -> str:
    return "Running" if running else "NotRunning"
