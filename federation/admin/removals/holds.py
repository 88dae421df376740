"""Approves or cancels held removals by annotating their resources, which a tenant may do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from federation.admin.host import Host, HostCache, TypedResource, in_parallel
from federation.admin.host.selection import select
from federation.admin.removals.waiting import (
    NOT_REMOVED,
    Waiter,
    cancelled_on_termination,
    describe,
)
from federation.api import markers
from federation.api.federated import Cause, MemberStatus, RemovalHold, State
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.objects import Json
from federation.plan.holds import how_to_keep


@dataclass(frozen=True)
class HeldCopy:
    owner: TypedResource
    entry: MemberStatus
    hold: RemovalHold

    @property
    def name(self) -> str:
        return f"{self.owner.full_name} in {self.entry.name}"

    @property
    def blocker(self) -> str:
        """Why the copy would stay even if approved. Empty if it would go."""
        if markers.is_set(self.owner.resource.metadata.annotations, markers.PROTECTED):
            return "it is protected"
        if self.entry.status in (State.REMOVAL_HELD, State.WAITING_FOR_REMOVAL):
            return ""
        problem = self.owner.problem.message if self.owner.problem else ""
        return ": ".join(filter(None, [self.entry.status, self.entry.message or problem]))


def held_in(owner: TypedResource, member: str | None) -> list[HeldCopy]:
    entries = (entry for entry in owner.status.clusters if member in (None, entry.name))
    return [HeldCopy(owner, entry, entry.hold) for entry in entries if entry.hold]


def remedy_for(held: Sequence[HeldCopy], where: str) -> str:
    """`where` is the arguments that make a command act on these holds."""
    ways = sorted({how_to_keep(each.hold.cause, where) for each in held}) or ["undo the change"]
    return f"to keep them, {', or '.join(ways)}; to review them, run `federation approve {where}`"


def pending_in(owner: TypedResource, member: str | None) -> list[HeldCopy]:
    """The held copies, and those of a deleted resource that a pause or an outage delays."""
    if not (owner.resource.deleting and owner.resource.has_finalizer):
        return held_in(owner, member)
    entries = (entry for entry in owner.status.clusters if member in (None, entry.name))
    ordered = RemovalHold(Cause.RESOURCE_DELETED, "")
    return [HeldCopy(owner, entry, entry.hold or ordered) for entry in entries]


async def find(
    host: Host,
    namespace: str | None,
    member: str | None,
    copies_of: Callable[[TypedResource, str | None], list[HeldCopy]] = held_in,
    timeout: float = 0,
) -> list[HeldCopy]:
    """Waits up to `timeout` for the status of these copies to catch up with a resume."""
    cache = await _cache_for(host, namespace)

    def check() -> tuple[int, list[HeldCopy]]:
        held = [each for owner in _resources(cache) for each in copies_of(owner, member)]
        return len(cache.stale_pauses() & {(c.owner.uid, c.entry.name) for c in held}), held

    async with cache.watching():
        held = await Waiter(timeout).until_none(cache, check)
    return sorted(held, key=lambda each: (each.entry.name, each.owner.full_name))


async def approve(
    host: Host, namespace: str, shown: Sequence[HeldCopy], waiter: Waiter
) -> dict[str, str]:
    """Approves these holds by their tokens, so no other copy can go. Returns what stays and why."""
    tokens: dict[str, list[str]] = {}
    for each in shown:
        tokens.setdefault(each.owner.uid, []).append(each.hold.token)
    refused: dict[str, str] = {}

    async def give(owner: TypedResource) -> None:
        await _mark(host, owner, {markers.APPROVE_REMOVALS: ",".join(tokens[owner.uid])}, refused)

    async def withdraw(owner: TypedResource) -> None:
        if owner.uid not in refused:
            await _mark(host, owner, {markers.APPROVE_REMOVALS: None}, {})

    with cancelled_on_termination():
        try:
            await in_parallel(give, _owners(shown))
            return await _until_gone(host, namespace, shown, refused, waiter)
        finally:
            await in_parallel(withdraw, _owners(shown))


async def keep(
    host: Host, namespace: str | None, shown: Sequence[HeldCopy], waiter: Waiter
) -> dict[str, str]:
    """Orphans the copies of these deleted resources. Returns those not yet released, and why."""
    refused: dict[str, str] = {}
    orphan = {markers.ORPHAN: "true"}
    await in_parallel(lambda owner: _mark(host, owner, orphan, refused), _owners(shown))
    return await _until_gone(host, namespace, shown, refused, waiter)


def _owners(held: Sequence[HeldCopy]) -> Iterable[TypedResource]:
    return {each.owner.uid: each.owner for each in held}.values()


async def _mark(host: Host, owner: TypedResource, marks: Json, refused: dict[str, str]) -> None:
    """A 403 is recorded in `refused` by uid, so that it does not stop the other resources."""
    type_ = owner.config.federated
    try:
        await host.annotate(type_, owner.resource, marks)
    except ApiError as error:
        if error.code == 403:
            refused[owner.uid] = f"you may not patch {type_.plural}; ask an administrator"
        elif error.code not in (404, 409, 422):  # A deleted or recreated resource has no hold.
            raise


async def _until_gone(
    host: Host,
    namespace: str | None,
    shown: Sequence[HeldCopy],
    refused: dict[str, str],
    waiter: Waiter,
) -> dict[str, str]:
    cache = await _cache_for(host, namespace)

    def check() -> tuple[int, dict[str, str]]:
        owners, left, pending = {owner.uid: owner for owner in _resources(cache)}, {}, 0
        resumed = cache.stale_pauses()
        for each in (each for each in shown if each.owner.uid not in refused):
            owner = owners.get(each.owner.uid)
            entry = owner.entry(each.entry.name) if owner else None
            if not (owner and entry) or (each.hold.recreate and not entry.status):
                continue
            if entry.hold and entry.hold != each.hold:
                left[each.name] = "its hold has changed, so review it again"
            elif not (entry.status or owner.resource.deleting):
                left[each.name] = NOT_REMOVED
            else:
                left[each.name] = describe(entry)
                pending += entry.status != State.PAUSED or (owner.uid, entry.name) in resumed
        return pending, left

    async with cache.watching():
        left = await waiter.until_none(cache, check)
    return left | {c.name: refused[c.owner.uid] for c in shown if c.owner.uid in refused}


async def _cache_for(host: Host, namespace: str | None) -> HostCache:
    selections = await select(host, (), namespace, all_namespaces=not namespace)
    return await HostCache(host, selections, optional=True).prepare_to_plan()


def _resources(cache: HostCache) -> list[TypedResource]:
    if not cache.any_listed:
        raise UserError("you may not list federated resources there; check -n and the context")
    return cache.resources()
