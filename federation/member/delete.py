"""Carries out removals. `_send_delete` is the only code that deletes a copy."""

import msgspec

from federation.api import markers
from federation.api.federated import State
from federation.kube.client import METADATA
from federation.kube.errors import ApiError, KubeError
from federation.member import metrics
from federation.member.context import CopyContext
from federation.member.emptiness import Occupied, check_empty
from federation.member.failures import RequestFailed, failing_as
from federation.member.reads import takes_claims
from federation.member.release import claim, release, release_stray, remove_shard_label
from federation.objects import Json, Object, ResourceType
from federation.plan.copy.actions import (
    AwaitDeletion,
    ClaimCopy,
    DeleteCopy,
    Guard,
    ReleaseCopy,
    ReleaseStray,
    counted_as,
    next_removal,
    recreation,
)
from federation.plan.copy.observed import Copy, is_ours, may_delete, observe, read_live
from federation.plan.copy.recreate import may_recreate
from federation.plan.copy.volumes import STATEFUL_SETS
from federation.plan.intents import Release, Remove, Write
from federation.plan.names import is_namespace
from federation.plan.outcome import GONE, RETRY, Outcome

# A server abandons a request whose client has left, but a proxy in between may deliver it late.
_LOST_CREATE_SECONDS = 10


async def remove(ctx: CopyContext, intent: Remove | Release) -> Outcome:
    if not ctx.cache.reaches(ctx.type, ctx.id.key[0]):
        return GONE
    # Our own delete comes back through the watch, and needs no second look.
    if ctx.state.gone and ctx.informer and not ctx.cached():
        return GONE
    try:
        if copy := ctx.cached():
            try:
                return await _remove(ctx, intent, copy)
            except RequestFailed as failure:
                if failure.code != 409:
                    raise
        copy = await _read(ctx)
        return await _remove(ctx, intent, copy) if copy else _not_found(ctx)
    except (KubeError, RequestFailed):
        # A member that fails to answer is waited for only if it is expected to have a copy.
        if ctx.state.expected:
            raise
        return GONE


async def _remove(ctx: CopyContext, intent: Remove | Release, copy: Copy) -> Outcome:
    state, options, hosts_own = ctx.state, ctx.options, False
    if is_ours(copy, options.federation):
        state.expect_copy()
        if is_namespace(ctx.type) and isinstance(intent, Remove):
            hosts_own = await options.check.is_hosts_own(copy)
    if copy.stamp and copy.stamp.uid == ctx.owner.metadata.uid:
        state.set_lost_create(False)
    match next_removal(intent, copy, ctx.store.removal_input(state, hosts_own)):
        case ClaimCopy(stamp):
            claimed = await claim(ctx, copy, stamp)
            return await _remove(ctx, intent, claimed) if claimed.labelled else GONE
        case ReleaseStray():
            return GONE if await release_stray(ctx.store, ctx.cache, ctx.type, copy) else RETRY
        case ReleaseCopy(reason):
            return await release(ctx, copy, reason)
        case AwaitDeletion():
            return _terminating(ctx, copy.finalizers)
        case DeleteCopy() as delete:
            return await _check(ctx, copy, delete) or await _send_delete(ctx, copy, delete.options)
        case outcome:
            return outcome


async def can_recreate(ctx: CopyContext, intent: Write, copy: Copy, refused: ApiError) -> bool:
    """After a refused update, whether a new copy is allowed and would be accepted in its place."""
    if not may_recreate(intent, ctx.owner.metadata, copy, refused.code, refused.message):
        return False
    try:
        body = intent.encode({}, creating=True)
        await ctx.cache.client.create(intent.body.type, ctx.id.key[0], body, {"dryRun": "All"})
    except ApiError as error:
        # The server checks the name last, so a conflict means that all else is in order.
        return error.reason == "AlreadyExists"
    return False


async def delete_to_recreate(ctx: CopyContext, copy: Copy) -> Outcome:
    state = ctx.state
    if ctx.superseded:
        return RETRY
    delete = recreation(ctx.type, state.labels != ctx.labels, state.assignment.rolling_back)
    if stopped := await _check(ctx, copy, delete):
        return stopped
    try:
        await _send_delete(ctx, copy, delete.options)
    except RequestFailed as failure:
        if failure.code == 409:
            return RETRY
        raise
    ctx.record_event("RecreateInCluster", "is recreating the copy for an immutable field")
    state.forget_written(rerun=True)
    state.removal.set_recreation(None)
    return RETRY


async def _check(ctx: CopyContext, copy: Copy, delete: DeleteCopy) -> Outcome | None:
    """None if the delete may be sent. The caller must send it without awaiting anything else."""
    for guard in delete.guards:
        match guard:
            case Guard.BUDGET:
                if held := await _ask_budget(ctx, copy, delete):
                    return held
            case Guard.ORDER:
                if ctx.store.blocker(ctx.state):
                    return RETRY
            case Guard.EMPTY:
                match await check_empty(ctx):
                    case Occupied(reason):
                        return await release(ctx, copy, reason)
                    case Outcome() as emptying:
                        return emptying
            case Guard.HOST:
                if not await ctx.options.check.confirms(ctx.id):
                    return RETRY
    return RETRY if ctx.superseded else None


async def _ask_budget(ctx: CopyContext, copy: Copy, delete: DeleteCopy) -> Outcome | None:
    state = ctx.state
    if ctx.id.type == STATEFUL_SETS and not delete.recreate:
        claims = await takes_claims(ctx.cache.client, ctx.cache.address(ctx.type), copy)
        state.removal.set_takes_claims(claims)
    inputs = ctx.store.removal_input(state)
    removal = counted_as(delete, copy.uid, inputs, state.removal.takes_claims, state.unrecorded)
    if delete.recreate:
        state.removal.set_recreation(removal)
    held = ctx.budget.permit(ctx.cache, state, removal)
    if held and copy.has_shard and ctx.informer and not (delete.recreate or ctx.cached()):
        # A wrong shard label keeps the copy from our watch, and so the budget cannot count it.
        await remove_shard_label(ctx, copy)
        return RETRY
    return held


async def _send_delete(ctx: CopyContext, copy: Copy, options: Json) -> Outcome:
    owner, started = ctx.owner.metadata, ctx.now()
    if not may_delete(copy, ctx.options.federation, owner.uid, owner.generation):
        raise AssertionError("asked to delete what is not ours")
    with failing_as(State.DELETION_FAILED):
        if not options.get("preconditions", {}).items() <= copy.preconditions.items():
            advice = f"the preconditions in {markers.DELETE_OPTION} do not hold; remove them"
            raise KubeError(advice)
        options = {**options, "preconditions": copy.preconditions}
        answer = await ctx.cache.client.delete(ctx.cache.address(ctx.type), ctx.id.key, options)
    metrics.dispatch_seconds["delete"](ctx.now() - started)
    if answer is None:
        # The 404 may have been for the API version and not for the object.
        ctx.cache.forget(ctx.id.type, copy)
        return RETRY
    metrics.DELETIONS.labels(ctx.store.name).inc()
    if owner.deletion_timestamp:
        ctx.log("deleted the copy")
    else:
        ctx.record_event("DeleteInCluster", "deleted the copy")
    left = msgspec.json.decode(answer, type=Object).metadata
    if left.deletion_timestamp:
        return _terminating(ctx, tuple(left.finalizers))
    ctx.cache.forget(ctx.id.type, copy)
    return GONE


def _terminating(ctx: CopyContext, finalizers: tuple[str, ...]) -> Outcome:
    message = "the copy is being deleted"
    if finalizers:
        message += f" and waits for {', '.join(finalizers)}; see that finalizer's controller"
    return Outcome(State.WAITING_FOR_REMOVAL, message, retry=ctx.informer is None)


def _not_found(ctx: CopyContext) -> Outcome:
    """A 404 proves nothing while a create may be on its way. If it lands, the watch says so."""
    if not ctx.state.lost_create:
        return GONE
    left = _LOST_CREATE_SECONDS - ctx.state.removal.waited(ctx.now())
    message = "a create went unanswered; waiting a moment in case it lands"
    return Outcome(State.WAITING_FOR_REMOVAL, message, recheck_in=left) if left > 0 else GONE


async def _read(ctx: CopyContext) -> Copy | None:
    cache = ctx.cache
    if served := cache.served(ctx.type):
        try:
            return await _read_at(ctx, served)
        except ApiError as error:
            if not error.missing_type:
                raise
    # A 404 for the type shows that our discovery is wrong, however recent it is.
    discovery = await (cache.discovery.refresh() if served else cache.discovery.recent())
    if served := cache.served(ctx.type):
        return await _read_at(ctx, served)
    if ctx.type.group in discovery.broken:
        raise KubeError(f"the API for {ctx.type.group} is down")
    return None


async def _read_at(ctx: CopyContext, type_: ResourceType) -> Copy | None:
    try:
        raw = await ctx.cache.client.request("GET", type_.path(*ctx.id.key), accept=METADATA)
    except ApiError as error:
        if error.code == 404 and not error.missing_type:
            return None
        raise
    return observe(read_live(raw))
