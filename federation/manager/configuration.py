"""Loading the KubeFedConfig, and watching it for changes."""

import asyncio

import msgspec
import structlog

from federation.api.config import CONFIG_NAME, CONFIGS, Config, ConfigSpec, Scope
from federation.api.durations import seconds
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.kube.informer import Informer
from federation.kube.lease import LeaseTiming, name_selector
from federation.kube.tasks import first_of
from federation.kube.watch import Query
from federation.objects import Json

log = structlog.get_logger()

# Kept unless `wanted` sets them: a restart must not lift an emergency stop or disown the copies.
_PRESERVED_FIELDS = ("scope", "identity", "paused")


async def load_config(
    client: Client, namespace: str, default_scope: Scope, wanted: Json | None
) -> ConfigSpec:
    """Creates the KubeFedConfig if there is none. A `wanted` spec replaces the stored one."""
    while True:
        stored = await client.get(CONFIGS, (namespace, CONFIG_NAME))
        try:
            if stored is None:
                stored = await _create(client, namespace, {"scope": default_scope} | (wanted or {}))
            elif wanted is not None:
                stored = await _replace(client, namespace, client.decode(stored, Json), wanted)
            return _parse(client.decode(stored, Json))
        except ApiError as error:
            if error.missing_namespace:
                raise UserError(
                    f"the host has no namespace {namespace!r}; "
                    "run `federation install`, or name another with --kubefed-namespace"
                ) from None
            if error.code != 409:
                raise


async def next_config(client: Client, namespace: str, current: ConfigSpec) -> ConfigSpec:
    """Waits until the settings change. A deleted or invalid KubeFedConfig is ignored."""
    changed: asyncio.Future[ConfigSpec] = asyncio.Future()

    def on_change(_: Config | None, config: Config | None) -> None:
        if config is None or config.spec == current or changed.done():
            return
        try:
            changed.set_result(_validated(config.spec))
        except UserError as error:
            log.error("keeping the previous configuration", error=str(error))

    informer = Informer(msgspec.json.Decoder(Config).decode, on_change)
    query = Query(CONFIGS, namespace, name_selector(CONFIG_NAME))
    await first_of(informer.run(client, query), asyncio.wait([changed]))
    return changed.result()


def lease_timing(config: ConfigSpec) -> LeaseTiming:
    elect = config.leader_elect
    return LeaseTiming(
        *map(seconds, (elect.lease_duration, elect.renew_deadline, elect.retry_period))
    )


async def _create(client: Client, namespace: str, spec: Json) -> bytes:
    head = {"apiVersion": CONFIGS.api_version, "kind": CONFIGS.kind}
    body = head | {"metadata": {"name": CONFIG_NAME}, "spec": spec}
    return await client.create(CONFIGS, namespace, body)


async def _replace(client: Client, namespace: str, stored: Json, wanted: Json) -> bytes:
    kept = {name: value for name, value in stored["spec"].items() if name in _PRESERVED_FIELDS}
    version = stored["metadata"]["resourceVersion"]
    patch = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
        {"op": "replace", "path": "/spec", "value": kept | wanted},
    ]
    return await client.patch(CONFIGS, (namespace, CONFIG_NAME), patch)


def _parse(stored: Json) -> ConfigSpec:
    try:
        return _validated(msgspec.convert(stored, Config).spec)
    except msgspec.ValidationError as error:
        raise UserError(f"the KubeFedConfig is malformed: {error}; edit it") from None


def _validated(config: ConfigSpec) -> ConfigSpec:
    """KubeFed's schema does not check the durations, and `Lease.fence` relies on their order."""
    seconds(config.cluster_health_check.period)
    seconds(config.cluster_health_check.timeout)
    timing = lease_timing(config)
    if not timing.duration > timing.renew_deadline > timing.retry_period > 0:
        raise UserError(
            "the KubeFedConfig needs leaseDuration > renewDeadline > retryPeriod > 0; edit it"
        )
    return config
