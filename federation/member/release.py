"""Takes our label and stamp off a copy, or corrects them so that its removal can be judged."""

import structlog

from federation.api import markers
from federation.api.federated import State
from federation.kube.client import METADATA
from federation.kube.errors import ApiError
from federation.member import metrics
from federation.member.cache import MemberCache
from federation.member.context import CopyContext
from federation.member.failures import failing_as
from federation.member.store import CopyStore
from federation.objects import Json, ResourceType
from federation.plan.copy.observed import Copy, is_ours, observe, read_live, release_patch
from federation.plan.names import CopyId, is_namespace, is_reserved
from federation.plan.outcome import GONE, RETRY, Outcome

log = structlog.get_logger()


async def release(ctx: CopyContext, copy: Copy, reason: str) -> Outcome:
    if ctx.superseded:
        return RETRY
    await _remove_marks(ctx.store, ctx.cache, ctx.type, copy)
    ctx.record_event("RemoveManagedLabelFromInCluster", f"released the copy ({reason})")
    return GONE


async def release_stray(
    store: CopyStore, cache: MemberCache, type_: ResourceType, copy: Copy
) -> bool:
    """Releases a copy of ours whose owner is gone. Returns False if the owner may still exist."""
    options = store.options
    if copy.stamp is None or not is_ours(copy, options.federation):
        return True
    if is_namespace(type_) and is_reserved(copy.key[1], options.settings.system_namespace):
        return True
    with failing_as(State.LABEL_REMOVAL_FAILED):
        if await options.check.may_exist(CopyId(type_.name, copy.key), copy.stamp.uid):
            return False
    await _remove_marks(store, cache, type_, copy)
    log.info("released a stray copy", cluster=store.name, type=type_.name, key=copy.key)
    return True


async def _remove_marks(
    store: CopyStore, cache: MemberCache, type_: ResourceType, copy: Copy
) -> None:
    with failing_as(State.LABEL_REMOVAL_FAILED):
        try:
            patch = release_patch(copy)
            await cache.client.patch(cache.address(type_), copy.key, patch, accept=METADATA)
            metrics.RELEASES.labels(store.name).inc()
        except ApiError as error:
            if error.code != 404 or error.missing_type:
                raise
    cache.forget(type_.name, copy)


async def claim(ctx: CopyContext, copy: Copy, stamp: markers.Stamp) -> Copy:
    marks = {"labels": {markers.MANAGED: "true"}, "annotations": {markers.STAMP: stamp.encode()}}
    with failing_as(State.UPDATE_FAILED):
        claimed = observe(read_live(await _patch_metadata(ctx, copy, marks)))
    metrics.ADOPTIONS.labels(ctx.store.name).inc()
    ctx.record_event("AdoptInCluster", "adopted KubeFed's copy")
    if ctx.informer:
        ctx.informer.record_write(claimed)
    return claimed


async def remove_shard_label(ctx: CopyContext, copy: Copy) -> None:
    with failing_as(State.LABEL_REMOVAL_FAILED):
        await _patch_metadata(ctx, copy, {"labels": {markers.SHARD: None}})


async def _patch_metadata(ctx: CopyContext, copy: Copy, metadata: Json) -> bytes:
    type_, patch = ctx.cache.address(ctx.type), {"metadata": copy.preconditions | metadata}
    return await ctx.cache.client.patch(type_, ctx.id.key, patch, accept=METADATA)
