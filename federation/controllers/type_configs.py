"""Starts, changes and stops the syncing of each type, as its FederatedTypeConfig says."""

import asyncio
import functools
import itertools

import msgspec
import structlog

from federation.api import markers
from federation.api.crds import TARGET
from federation.api.federated import read_federated
from federation.api.typeconfig import (
    TYPE_CONFIGS,
    TypeConfig,
    TypeConfigSpec,
    TypeConfigStatus,
    TypeRef,
)
from federation.controllers.sync.collect import collects_raw, status_type
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.planner import resource_changed
from federation.controllers.sync.state import FederatedType
from federation.kube.client import METADATA_LIST
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.queue import WorkQueue
from federation.kube.tasks import Supervisor, backoff
from federation.kube.watch import Query
from federation.objects import CRDS, NAMESPACES, Json, Metadata, Object, ResourceType
from federation.plan.names import is_namespace

log = structlog.get_logger()


class TypeConfigController:
    """A type whose config is deleted stays here, disabled, for as long as its CRD exists.

    That way its resources can say why nothing happens, and can let go when the CRD is deleted.
    """

    def __init__(self, hub: Hub) -> None:
        self.statuses = WorkQueue[str]("types", limit=2)
        self._hub = hub
        self._tasks = Supervisor()
        self._configs = Informer(msgspec.json.Decoder(TypeConfig).decode, self._config_changed)
        self._answered = asyncio.Event()

    async def run(self) -> None:
        query = Query(TYPE_CONFIGS, self._hub.settings.system_namespace)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tasks.run())
            tasks.create_task(self.statuses.run(self._write_status))
            tasks.create_task(self._configs.run(self._hub.host, query))
            if not self._hub.settings.only_namespace:
                tasks.create_task(self._find_unconfigured())

    async def synced(self) -> None:
        await self._configs.listed.wait()
        while not all(kind.resources.answered for kind in self._hub.types.values()):
            self._answered.clear()
            await self._answered.wait()

    async def _find_unconfigured(self) -> None:
        """Takes on, disabled, the types whose configs were deleted before we started."""
        hub = self._hub
        await self._configs.listed.wait()
        for failures in itertools.count():
            try:
                for crd in await hub.host.list_all(CRDS, Object, accept=METADATA_LIST):
                    target = crd.metadata.annotations.get(TARGET)
                    if target and target not in hub.types:
                        raw = await hub.host.get(CRDS, crd.key)
                        if raw and target not in hub.types:
                            self._add(_implied_config(target, msgspec.json.decode(raw)["spec"]))
                return
            except KubeError as error:
                log.warning("cannot look for types without a config", error=str(error))
            await asyncio.sleep(backoff(failures, longest=300))

    def _config_changed(self, old: TypeConfig | None, new: TypeConfig | None) -> None:
        name = next(config for config in (new, old) if config).metadata.name
        kind = self._hub.types.get(name)
        if new and kind and _resources(new) != _resources(kind.config):
            self._drop(kind)
            kind = None
        if new and not kind and self._is_usable(new):
            kind = self._add(new)
        if kind:
            self._configure(kind, new)
        self.statuses.add(name)

    def _is_usable(self, config: TypeConfig) -> bool:
        target, federated = _resources(config)
        if self._hub.settings.only_namespace and not federated.namespaced:
            return False
        # The name is what keeps two configs from fighting over one type.
        fitting = federated.namespaced == (target.namespaced or is_namespace(target))
        if not (fitting and config.metadata.name == target.name):
            log.error("type config ignored: wrong name or scope", type=config.metadata.name)
            return False
        return True

    def _add(self, config: TypeConfig) -> FederatedType:
        hub, kind = self._hub, FederatedType(config)
        changed = functools.partial(resource_changed, hub, kind)
        kind.resources = Informer(
            read_federated, changed, lambda: self._state_changed(kind), hub.owns
        )
        hub.types[kind.name] = kind
        query = Query(kind.federated, hub.settings.only_namespace)
        self._tasks.start(kind.name, lambda: kind.resources.run(hub.host, query))
        return kind

    def _configure(self, kind: FederatedType, config: TypeConfig | None) -> None:
        settings = self._hub.settings.config
        before = kind.enabled, kind.collects_status
        kind.config = config or kind.config
        kind.enabled = (
            config is not None
            and config.metadata.deletion_timestamp is None
            and config.spec.propagation == "Enabled"
            and settings.enabled("PushReconciler")
        )
        kind.collects_status = bool(
            collects_raw(settings, kind.config) or status_type(settings, kind.config)
        )
        if before != (kind.enabled, kind.collects_status):
            log.info("type configured", type=kind.name, enabled=kind.enabled)
            self._hub.rewatch(kind)
            self._hub.replan(kind, kind.entries, backlog=True)

    def _drop(self, kind: FederatedType) -> None:
        was_namespaces = kind is self._hub.namespaces
        self._tasks.stop(kind.name)
        del self._hub.types[kind.name]
        kind.enabled = False
        kind.entries.clear()
        self._hub.rewatch(kind)
        self._answered.set()
        if was_namespaces:
            self._hub.replan_all()

    def _state_changed(self, kind: FederatedType) -> None:
        error = kind.resources.error
        if error:
            log.warning("cannot watch the host", type=kind.name, error=str(error))
        if isinstance(error, ApiError) and error.code == 404 and not self._config(kind.name):
            return self._drop(kind)
        if kind is self._hub.namespaces:
            self._hub.replan_all()
        self._answered.set()
        self.statuses.add(kind.name)

    def _config(self, name: str) -> TypeConfig | None:
        return self._configs.get((self._hub.settings.system_namespace, name))

    async def _write_status(self, name: str) -> None:
        config, kind = self._config(name), self._hub.types.get(name)
        if config is None or (kind and not kind.resources.answered):
            return
        if not self._hub.settings.shards.has_cluster_scope:
            return
        running = bool(kind and kind.enabled and kind.resources.listed.is_set())
        status = TypeConfigStatus(
            config.metadata.generation,
            _running(running),
            _running(running and kind is not None and kind.collects_status),
        )
        host, metadata = self._hub.host, config.metadata
        try:
            if markers.TYPE_CONFIG_FINALIZER in metadata.finalizers:
                others = [f for f in metadata.finalizers if f != markers.TYPE_CONFIG_FINALIZER]
                patch: Json = {"resourceVersion": metadata.resource_version, "finalizers": others}
                await host.patch(TYPE_CONFIGS, config.key, {"metadata": patch})
            elif status != config.status:
                await host.patch(TYPE_CONFIGS, config.key, {"status": status}, "status")
                config.status = status
        except KubeError as error:
            log.warning("type status not written", type=name, error=str(error))
            self.statuses.retry(name)


def _resources(config: TypeConfig) -> tuple[ResourceType, ResourceType]:
    return config.target, config.federated


def _implied_config(target: str, crd: Json) -> TypeConfig:
    """Enough to release copies, which is done at whichever version a member serves."""
    plural, _, group = target.partition(".")
    names, namespaced = crd["names"], crd["scope"] == "Namespaced"
    version = next(version["name"] for version in crd["versions"] if version["storage"])
    federated = ResourceType(crd["group"], version, names["plural"], names["kind"], namespaced)
    kind = federated.kind.removeprefix("Federated")
    copies = ResourceType(group, "v1", plural, kind, namespaced and target != NAMESPACES.name)
    spec = TypeConfigSpec(TypeRef.to(copies), TypeRef.to(federated), "Disabled")
    return TypeConfig(Metadata(target), spec)


def _running(running: bool) -> str:
    return "Running" if running else "NotRunning"
