"""A command's connection to the host cluster."""

from collections.abc import AsyncIterator, Awaitable, Collection, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import uvloop

from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import CONFIG_NAME, CONFIGS, Config, ConfigSpec
from federation.api.settings import Settings
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.clusters.connection import identify
from federation.errors import UserError
from federation.kube import kubeconfig
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError, Unreachable
from federation.kube.transport import JSON
from federation.objects import Json, Object, ResourceType

T = TypeVar("T")


@dataclass(frozen=True)
class Host:
    client: Client
    context: kubeconfig.Context
    system_namespace: str
    allowed_plugins: Collection[str] = ()
    """The credential plugins that a member's Secret may run."""

    async def config(self) -> Config | None:
        return await self.client.read(CONFIGS, (self.system_namespace, CONFIG_NAME), Config)

    async def settings(self) -> Settings:
        return self.settings_in(await self.config())

    def settings_in(self, config: Config | None) -> Settings:
        return Settings(self.system_namespace, config.spec if config else ConfigSpec())

    async def identity(self, settings: Settings) -> str:
        """The federation's identity, as written in the stamps of its copies."""
        known_by = settings.only_namespace or "kube-system"
        if identity := settings.config.identity or await identify(self.client, known_by):
            return identity
        raise UserError(
            f"cannot read namespace {known_by}, which names this federation; "
            "use a context that has this right"
        )

    async def clusters(self) -> list[Cluster]:
        return await self.client.list_all(CLUSTERS, Cluster, self.system_namespace)

    async def type_configs(self) -> list[TypeConfig]:
        return await self.client.list_all(TYPE_CONFIGS, TypeConfig, self.system_namespace)

    async def listed(
        self, type_: ResourceType, as_: type[T], namespace: str = "", accept: str = JSON
    ) -> list[T]:
        """Empty if the type is not installed."""
        try:
            return await self.client.list_all(type_, as_, namespace, accept=accept)
        except ApiError as error:
            if error.missing_type:
                return []
            raise

    async def annotate(
        self, type_: ResourceType, obj: Object, annotations: Json, dry_run: bool = False
    ) -> None:
        """A value of None removes the annotation. Fails if the object has been replaced."""
        patch = {"metadata": {"uid": obj.metadata.uid, "annotations": annotations}}
        params = {"dryRun": "All"} if dry_run else {}
        await self.client.patch(type_, obj.key, patch, params=params, accept=METADATA)


@asynccontextmanager
async def connect_host(
    path: Path | None, context: str | None, system_namespace: str, plugins: Collection[str]
) -> AsyncIterator[Host]:
    opened = kubeconfig.load(path, context)
    async with Client(opened.access) as client:
        yield Host(client, opened, system_namespace, plugins)


def run_command(command: Coroutine[Any, Any, T]) -> T:
    """Runs the event loop. An unhandled API error becomes a one-line UserError."""
    try:
        return uvloop.run(command)
    except (UserError, ExceptionGroup) as failure:
        error: Exception = failure
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, BrokenPipeError):
            raise error from None  # Outside a group, typer ends quietly on it.
        if not isinstance(error, UserError):
            raise
        raise UserError(with_advice(error)) from None


def with_advice(error: UserError) -> str:
    match error:
        case Unreachable():
            return f"{error}; check that the cluster is up and that the context is the right one"
        case ApiError(missing_type=True):
            return "the host does not serve Federation's API; run `federation install`"
        case ApiError(code=401):
            return "the cluster refused your credentials; log in again or choose another context"
        case ApiError(code=403):
            return f"{error}; use a context that has this right"
    return str(error)


def cluster_named(name: str, clusters: Mapping[str, Cluster]) -> Cluster:
    if name not in clusters:
        choices = ", ".join(clusters) or "none"
        raise UserError(f"no member is called {name!r}; the joined members are: {choices}")
    return clusters[name]


async def unless_forbidden(request: Awaitable[T]) -> T | None:
    try:
        return await request
    except ApiError as error:
        if error.code == 403:
            return None
        raise
