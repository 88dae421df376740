"""Pauses and resumes, using annotations that re-applying a manifest does not remove."""

from federation.admin.host import Host
from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.api.config import CONFIGS
from federation.api.federated import Federated
from federation.errors import UserError
from federation.kube.client import METADATA
from federation.objects import Object, ResourceType


async def pause(host: Host, type_: ResourceType, obj: Object, dry_run: bool) -> bool:
    """Returns False if it was already paused."""
    if markers.is_set(obj.metadata.annotations, markers.PAUSED):
        return False
    await host.annotate(type_, obj, {markers.PAUSED: "true"}, dry_run)
    return True


async def resume(host: Host, type_: ResourceType, obj: Object, dry_run: bool) -> bool:
    """Lifts a pause, or else retries a failed rollout. Returns False if there is neither."""
    state = obj.read_status().rollout if isinstance(obj, Federated) else None
    if markers.is_set(obj.metadata.annotations, markers.PAUSED):
        await host.annotate(type_, obj, {markers.PAUSED: None}, dry_run)
    elif state and state.failed:
        await host.annotate(type_, obj, {markers.RETRY: obj.metadata.resource_version}, dry_run)
    else:
        return False
    return True


async def read_member(host: Host, name: str) -> tuple[ResourceType, Object]:
    if obj := await host.client.read(CLUSTERS, (host.system_namespace, name), Object, METADATA):
        return CLUSTERS, obj
    raise UserError(f"there is no member {name!r}; see `federation status`")


async def set_federation_paused(host: Host, paused: bool, dry_run: bool) -> bool:
    config = await host.config()
    if config is None:
        raise UserError("the host has no KubeFedConfig; run `federation install`")
    if config.spec.paused != paused:
        patch = {"spec": {"paused": paused or None}}
        params = {"dryRun": "All"} if dry_run else {}
        await host.client.patch(CONFIGS, config.key, patch, params=params)
    return config.spec.paused != paused
