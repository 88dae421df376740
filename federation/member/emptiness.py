"""Checks that a Namespace or CRD has nothing in it. Without that it is not deleted."""

import asyncio
from dataclasses import dataclass

from federation.api.federated import State
from federation.kube.client import METADATA_LIST
from federation.kube.discovery import ServedType
from federation.kube.errors import ApiError
from federation.member.context import CopyContext
from federation.objects import ResourceType
from federation.plan.copy.contents import Content, remaining_in
from federation.plan.copy.observed import Copy, LiveObject, is_ours, may_delete, observe
from federation.plan.intents import Remove
from federation.plan.names import CopyId, is_namespace
from federation.plan.outcome import Outcome

_LISTS_AT_ONCE = 4
_RECHECK_SECONDS = 0.25, 5
# The garbage collector and the kubelet get this long to finish what our deletes began.
_DEPENDANTS_SECONDS = 300
# One `kubectl delete` may reach a container just before the copies in it.
_ONE_COMMAND_SECONDS = 1
# These describe other objects. They expire by themselves, or are not stored at all.
_NOT_CONTENT = {"events", "events.events.k8s.io", "pods.metrics.k8s.io"}


@dataclass(frozen=True)
class Empty:
    pass


@dataclass(frozen=True)
class Occupied:
    """It has contents that will stay, or some that we cannot see."""

    reason: str


async def check_empty(ctx: CopyContext) -> Empty | Occupied | Outcome:
    """Returns an outcome to report while the contents are on their way out."""
    namespace = ctx.id.namespace if is_namespace(ctx.type) else ""
    if type_name := _cached_type_that_is_going(ctx, namespace):
        ctx.state.removal.waited(ctx.now(), restart=True)
        return _emptying(ctx, type_name)
    try:
        verdict = remaining_in(await _list_contents(ctx, namespace))
    except ApiError as error:
        return Occupied(f"its contents could not be listed: {error.reason or error.code}")
    except LookupError as error:
        return Occupied(str(error))
    if stays := verdict.stays:
        if stays.stamped and ctx.now() - ctx.owner.planned_at < _ONE_COMMAND_SECONDS:
            return _emptying(ctx, stays.type)
        return Occupied(f"it holds {stays.type}/{stays.name}")
    if not (leaving := verdict.leaving):
        return Empty()
    if ctx.state.removal.waited(ctx.now(), restart=leaving.going) > _DEPENDANTS_SECONDS:
        return Occupied(f"it still holds {leaving.type}/{leaving.name}")
    return _emptying(ctx, leaving.type)


def _emptying(ctx: CopyContext, what: str) -> Outcome:
    shortest, longest = _RECHECK_SECONDS
    pause = min(max((ctx.now() - ctx.owner.planned_at) / 4, shortest), longest)
    return Outcome(State.WAITING_FOR_REMOVAL, f"waiting for its {what} to go", recheck_in=pause)


def _cached_type_that_is_going(ctx: CopyContext, namespace: str) -> str | None:
    """While our own caches show copies that have yet to go, nothing needs to be listed."""
    for name, informer in ctx.cache.informers.items():
        if namespace or name == ctx.id.key[1]:
            copies = informer.in_namespace(namespace).values() if namespace else informer
            if any(_is_going(ctx, name, copy) for copy in copies):
                return name
    return None


async def _list_contents(ctx: CopyContext, namespace: str) -> list[Content]:
    """Raises LookupError if some of the contents cannot be seen."""
    discovery = await ctx.cache.discovery.refresh()
    if namespace:
        if discovery.broken:
            raise LookupError(f"the API for {min(discovery.broken)} is down")
        types = [served.type for served in discovery.types.values() if _is_content(served)]
        owner_kinds = {each.kind for each in types}
    elif served := discovery.types.get(ctx.id.key[1]):
        types = [served.type]
        owner_kinds = {served.type.kind, *(w.type.kind for w in ctx.options.watches.values())}
    else:
        raise LookupError("its instances are not served, so they cannot be listed")

    limit = asyncio.Semaphore(_LISTS_AT_ONCE)

    async def items(type_: ResourceType) -> list[LiveObject]:
        async with limit:
            client = ctx.cache.client
            return await client.list_all(type_, LiveObject, namespace, accept=METADATA_LIST)

    lists = await asyncio.gather(*map(items, types), return_exceptions=True)
    # If so, every owner in the namespace is about to be deleted, in no particular order.
    all_going = bool(namespace) and await ctx.options.check.is_namespace_deleting(namespace)
    contents = []
    for type_, found in zip(types, lists, strict=True):
        if isinstance(found, BaseException):
            raise found
        contents += [_content(ctx, type_.name, live, owner_kinds, all_going) for live in found]
    return contents


def _is_content(served: ServedType) -> bool:
    type_ = served.type
    return type_.namespaced and "list" in served.verbs and type_.name not in _NOT_CONTENT


def _content(
    ctx: CopyContext, type_name: str, live: LiveObject, owner_kinds: set[str], all_going: bool
) -> Content:
    copy, owners = observe(live), live.metadata.owner_references
    return Content(
        type_name,
        copy.key[1],
        going=_is_going(ctx, type_name, copy, all_going),
        managed=copy.labelled,
        stamped=copy.stamp is not None,
        dependant=bool(owners) and all(owner.kind in owner_kinds for owner in owners),
    )


def _is_going(ctx: CopyContext, type_name: str, copy: Copy, all_going: bool = False) -> bool:
    """Also true while the copy's owner waits to be planned, since the copy may then go."""
    federation, owners = ctx.options.federation, ctx.options.owners
    if not is_ours(copy, federation):
        return False
    id_ = CopyId(type_name, copy.key)
    if (owner := owners.owner_of(id_)) is None:
        # Its deletion may have ended since it was listed. A stray would still be in the cache.
        return ctx.cache.synced(type_name) is not None and ctx.cache.get(id_) is None
    if not may_delete(copy, federation, owner.metadata.uid, owner.metadata.generation):
        return False
    if owner.stale or (all_going and not owner.metadata.deletion_timestamp):
        return True
    assignment = owners.assignment_for(ctx.store.name, id_)
    return assignment is None or isinstance(assignment.intent, Remove)
