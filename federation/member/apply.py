"""Makes a member's object what the intent says, in one request wherever that is safe."""

import asyncio
import contextlib

from federation.api.federated import State
from federation.kube.client import CREATE_ONLY, METADATA
from federation.kube.errors import ApiError
from federation.member import metrics, requests, unknown_fields
from federation.member.adopt import take_ownership
from federation.member.context import CopyContext
from federation.member.delete import can_recreate, delete_to_recreate
from federation.member.failures import RequestFailed, failing_as
from federation.objects import CRDS, Object
from federation.plan.copy.actions import AcceptCopy, UpdateCopy, next_write
from federation.plan.copy.observed import (
    Copy,
    LiveObject,
    has_desired_hash,
    has_plain_drift,
    is_intact,
    observe,
    read_live,
)
from federation.plan.intents import Write
from federation.plan.outcome import RETRY, Outcome

_ATTEMPTS = 3
_OCCUPIED = {State.ALREADY_EXISTS, State.MANAGED_LABEL_FALSE, State.OTHER_FEDERATION}
_NOT_LISTED_YET = Outcome(State.PROPAGATING)
_CRD_GOING = Outcome(State.TYPE_NOT_SERVED, "its CRD is being deleted in the member", retry=True)


class _Immutable(Exception):
    """The update was refused, and a new copy would be accepted."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy


async def write(ctx: CopyContext, intent: Write) -> Outcome:
    discovery = ctx.cache.discovery
    if lack := discovery.lacks(intent.body.type):
        return Outcome(lack.state, lack.message, retry=True)
    if ctx.informer is None:
        informer = ctx.cache.informers.get(ctx.id.type)
        error = informer.error if informer else None
        return Outcome(State.CACHED_RETRIEVAL_FAILED, str(error)) if error else _NOT_LISTED_YET
    if not intent.paused and ctx.store.blocker(ctx.state):
        return RETRY
    try:
        return await _from_cache(ctx, intent) or await _from_live_reads(ctx, intent)
    except _Immutable as refused:
        return await delete_to_recreate(ctx, refused.copy)
    except RequestFailed as failure:
        if failure.answer and failure.answer.missing_type:
            discovery.expect_change(soon=True)
        elif intent.body.type.custom and failure.code in (400, 422, 500):
            discovery.expect_schema_change()
        raise


async def _from_cache(ctx: CopyContext, intent: Write) -> Outcome | None:
    """None if the cache is not enough to act on."""
    copy, state = ctx.cached(), ctx.state
    intact = copy is not None and copy.fingerprint == state.fingerprint and not copy.edits
    try:
        match next_write(intent, copy, intact, state.ran), copy:
            case AcceptCopy(), Copy():
                return requests.accept(ctx, intent, copy)
            case UpdateCopy(), Copy():
                return await (_edit if intact else _repair_drift)(ctx, intent, copy)
            case _ if intent.paused or (copy is None and _may_be_occupied(ctx)):
                return None
            case Outcome() as outcome, _:
                return outcome
            case _:
                return await _create(ctx, intent)
    except RequestFailed as failure:
        if _is_conflict(failure) or _is_blocked_by_default(failure):
            return None
        raise


def _may_be_occupied(ctx: CopyContext) -> bool:
    """Whether an unlabelled object, which the cache cannot show, is likely to have the name."""
    outcome = ctx.state.outcome
    return bool(outcome and outcome.state in _OCCUPIED) or ctx.store.is_adopting(ctx.id.type)


async def _edit(ctx: CopyContext, intent: Write, copy: Copy) -> Outcome | None:
    if patched := await requests.patch(ctx, intent, copy):
        return patched
    if copy.owned.needs_takeover(intent):
        return None
    # The server counts the fields that we have patched as another manager's.
    return await _update(ctx, intent, copy, force=bool(copy.owned.patched))


async def _repair_drift(ctx: CopyContext, intent: Write, copy: Copy) -> Outcome | None:
    """Safe without a read: the uid and resourceVersion preconditions fail if the cache is stale."""
    # A repeated repair needs a read, to name the fields and who changes them.
    if ctx.state.backoff(intent, ctx.now()) or not has_plain_drift(copy, intent):
        return None
    outcome = await _update(ctx, intent, copy, force=True, repair=True)
    # An editor who gave a field our own value still shares that field with us.
    repaired = ctx.cached()
    return None if repaired and repaired.edits else outcome


async def _from_live_reads(ctx: CopyContext, intent: Write) -> Outcome:
    for _ in range(_ATTEMPTS - 1):
        try:
            return await _read_and_write(ctx, intent)
        except RequestFailed as failure:
            if not _is_conflict(failure):
                raise
    return await _read_and_write(ctx, intent)


async def _read_and_write(ctx: CopyContext, intent: Write) -> Outcome:
    with failing_as(State.RETRIEVAL_FAILED):
        raw = await ctx.cache.client.get(intent.body.type, ctx.id.key)
    if raw is None:
        ctx.store.set_adopting(ctx.id.type, False)
        action = next_write(intent, None, False, ctx.state.ran)
        return action if isinstance(action, Outcome) else await _create(ctx, intent)
    live = read_live(raw)
    copy = observe(live, ctx.with_status)
    desired = has_desired_hash(copy, intent)
    action = next_write(intent, copy, desired and is_intact(live, raw, intent), ctx.state.ran)
    if isinstance(action, Outcome):
        return action
    if desired and not intent.paused and unknown_fields.were_dropped(ctx, raw, intent):
        # The member's schema may have gained those fields since.
        return await _update(ctx, intent, copy, force=True)
    if isinstance(action, UpdateCopy):
        return await _take_over(ctx, intent, live, copy, action)
    return requests.accept(ctx, intent, copy)


async def _take_over(
    ctx: CopyContext, intent: Write, live: LiveObject, copy: Copy, action: UpdateCopy
) -> Outcome:
    # Whoever changed the copy may have taken its stamp off too.
    same_hash = copy.stamp is not None and copy.stamp.hash == intent.stamp.hash
    repair = same_hash or ctx.state.has_written(intent)
    if repair and (waiting := _before_repair(ctx, intent, live)):
        return waiting
    owned = await take_ownership(ctx, intent, live)
    outcome = await _update(ctx, intent, owned, force=True, repair=repair)
    if action.adopt:
        ctx.store.set_adopting(ctx.id.type, True)
        metrics.ADOPTIONS.labels(ctx.store.name).inc()
        ctx.record_event("AdoptInCluster", "adopted the existing object")
    return outcome


async def _create(ctx: CopyContext, intent: Write) -> Outcome:
    if ctx.store.awaits_namespace(ctx.id):
        return RETRY
    repair = ctx.state.has_written(intent)
    if repair and await _is_crd_deleting(ctx, intent):
        ctx.cache.discovery.expect_change()
        return _CRD_GOING
    if repair and (waiting := _before_repair(ctx, intent, None)):
        return waiting
    body = intent.encode(CREATE_ONLY, creating=True)
    try:
        with failing_as(State.CREATION_FAILED):
            return await requests.apply(ctx, intent, body, "create", repair)
    except (RequestFailed, asyncio.CancelledError) as failure:
        refused = isinstance(failure, RequestFailed) and 0 < failure.code < 500
        ctx.state.set_lost_create(ctx.state.lost_create or not refused)
        raise


async def _update(
    ctx: CopyContext, intent: Write, copy: Copy, force: bool, repair: bool = False
) -> Outcome:
    with failing_as(State.UPDATE_FAILED):
        try:
            body = intent.encode(copy.preconditions)
            return await requests.apply(ctx, intent, body, "update", repair, force)
        except ApiError as error:
            if intent.recreate and await can_recreate(ctx, intent, copy, error):
                raise _Immutable(copy) from None
            raise


def _before_repair(ctx: CopyContext, intent: Write, live: LiveObject | None) -> Outcome | None:
    now = ctx.now()
    return ctx.state.start_backoff(intent, now).before_repair(intent, live, now)


async def _is_crd_deleting(ctx: CopyContext, intent: Write) -> bool:
    """Older servers let an apply create under a CRD that is being deleted, which then hangs."""
    type_ = intent.body.type
    if type_.custom:
        # A member need not let us read CRDs.
        with contextlib.suppress(ApiError):
            crd = await ctx.cache.client.read(CRDS, ("", type_.name), Object, METADATA)
            return crd is not None and crd.metadata.deletion_timestamp is not None
    return False


def _is_conflict(failure: RequestFailed) -> bool:
    """Whether the object has changed, or been replaced, since we saw it."""
    causes = failure.answer.causes if failure.answer and failure.code == 422 else ()
    return failure.code == 409 or any(cause.field == "metadata.uid" for cause in causes)


def _is_blocked_by_default(failure: RequestFailed) -> bool:
    """To change the update strategy, we must first own the fields that the old one defaulted."""
    causes = failure.answer.causes if failure.answer else ()
    return any(cause.field.endswith(".rollingUpdate") for cause in causes)
