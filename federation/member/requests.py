"""The requests that write a copy, and what is recorded from their answers."""

import functools

from federation.api import markers
from federation.api.federated import State
from federation.kube.client import METADATA
from federation.kube.errors import ApiError
from federation.kube.transport import JSON
from federation.member import metrics, unknown_fields
from federation.member.context import CopyContext
from federation.member.failures import failing_as
from federation.objects import CRDS, Json
from federation.plan.copy.managed_fields import PATCH_MANAGER
from federation.plan.copy.observed import Copy, observe, read_live
from federation.plan.copy.owned import OwnedFields
from federation.plan.copy.value_patch import value_patch
from federation.plan.intents import Write
from federation.plan.outcome import DONE, Outcome

# For an apply, Strict only looks for repeated keys, and costs the server a second parse.
_APPLY_PARAMS = {"fieldValidation": "Ignore"}
_PATCH_PARAMS = {"fieldValidation": "Strict", "fieldManager": PATCH_MANAGER}


async def patch(ctx: CopyContext, intent: Write, copy: Copy) -> Outcome | None:
    """None if the edit needs an apply."""
    state, stamp = ctx.state, copy.stamp
    if not (state.takes_patches and state.written and stamp and stamp.hash == state.written.hash):
        return None
    # Someone may have reordered a list, which only an apply puts back.
    if copy.generation and copy.version != state.version:
        return None
    if not (changes := _changes(Write(state.written, stamp), intent, copy.owned)):
        return None
    preconditions: list[Json] = [
        {"op": "add", "path": f"/metadata/{name}", "value": value}
        for name, value in copy.preconditions.items()
    ]
    body, started = preconditions + changes, ctx.now()
    with failing_as(State.UPDATE_FAILED):
        try:
            answer = await ctx.cache.client.patch(
                intent.body.type, ctx.id.key, body, "", _PATCH_PARAMS, _answer_as(ctx)
            )
        except ApiError as error:
            if error.code not in (400, 404, 413, 422):
                raise
            # The copy may not be laid out as we sent it. If it is, an apply gives a better error.
            state.stop_patching()
            return None
        return await _written(ctx, intent, answer, "update", started)


@functools.lru_cache(maxsize=16)
def _changes(old: Write, new: Write, owned: OwnedFields) -> list[Json] | None:
    """Cached, since the workers reach an edit at about the same time and most need one patch."""
    return value_patch(old.encode({}), new.encode({}), owned.tree())


async def apply(
    ctx: CopyContext, intent: Write, body: bytes, action: str, repair: bool, force: bool = False
) -> Outcome:
    type_, started = intent.body.type, ctx.now()
    answer = await ctx.cache.client.apply(
        type_, ctx.id.key, body, markers.FIELD_MANAGER, force, _APPLY_PARAMS, _answer_as(ctx)
    )
    return await _written(ctx, intent, answer, action, started, repair)


def _answer_as(ctx: CopyContext) -> str:
    return JSON if ctx.with_status or ctx.type.custom else METADATA


async def _written(
    ctx: CopyContext,
    intent: Write,
    answer: bytes,
    action: str,
    started: float,
    repair: bool = False,
) -> Outcome:
    now = ctx.now()
    metrics.dispatch_seconds[action](now - started)
    if repair:
        backoff = ctx.state.start_backoff(intent, now)
        backoff.repaired(now)
        if backoff.is_conflict:
            metrics.FIELD_CONFLICTS.labels(ctx.store.name).inc()
    elif not ctx.state.has_written(intent) and ctx.owner.changed_at > ctx.cache.opened_at:
        metrics.propagation_delay(now - ctx.owner.changed_at)
    if ctx.id.type == CRDS.name:
        ctx.cache.discovery.expect_change(soon=True)
    if unknown_fields.lacks_fields(answer, intent) and (
        dropped := await unknown_fields.explain(ctx, intent)
    ):
        return dropped
    return accept(ctx, intent, observe(read_live(answer), ctx.with_status))


def accept(ctx: CopyContext, intent: Write, copy: Copy) -> Outcome:
    """Records that the copy is right."""
    if ctx.informer:
        ctx.informer.record_write(copy)
    ctx.state.accept(intent, copy, None if ctx.superseded else ctx.labels)
    now = ctx.now()
    backoff = ctx.state.backoff(intent, now)
    return backoff.while_in_step(now) if backoff else DONE
