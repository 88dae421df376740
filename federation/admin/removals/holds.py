"""Held removals by their resources: approving or keeping them takes only a tenant's rights."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from federation.admin.host.connection import Host
from federation.admin.host.parallel import in_parallel
from federation.admin.host.resource_cache import ResourceCache, TypedResource
from federation.admin.host.selection import ResourceSelection, select
from federation.admin.removals.signals import cancelled_on_termination
from federation.api import markers
from federation.api.federated import Cause, Federated, MemberStatus, RemovalHold, State
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.plan.holds import way_back


@dataclass(frozen=True)
class HeldCopy:
    """One copy that waits for approval."""

    owner: TypedResource
    entry: MemberStatus
    hold: RemovalHold

    @property
    def blocker(self) -> str:
        """Why an approval would not let it go now, if it would not."""
        if markers.is_set(self.owner.resource.metadata.annotations, markers.PROTECTED):
            return "it is protected"
        if self.entry.status in (State.REMOVAL_HELD, State.WAITING_FOR_REMOVAL):
            return ""
        problem = self.owner.problem.message if self.owner.problem else ""
        return ": ".join(filter(None, [self.entry.status, self.entry.message or problem]))


class _Resources:
    """The federated resources of every type that the user may list."""

    def __init__(self, host: Host, selections: Sequence[ResourceSelection]) -> None:
        self.feed = ResourceCache(host, ())
        self._types = [(s.config, self.feed.add(s.query, Federated, True)) for s in selections]

    @classmethod
    async def within(cls, host: Host, namespace: str | None) -> "_Resources":
        return cls(host, await select(host, (), namespace, all_namespaces=not namespace))

    def by_uid(self) -> dict[str, TypedResource]:
        if not any(informer.listed.is_set() for _, informer in self._types):
            raise UserError("you may not list federated resources there; check -n and the context")
        listed = (
            TypedResource(config, each) for config, informer in self._types for each in informer
        )
        return {owner.resource.metadata.uid: owner for owner in listed}


def held_in(owner: TypedResource, member: str | None) -> list[HeldCopy]:
    entries = (entry for entry in owner.status.clusters if member in (None, entry.name))
    return [HeldCopy(owner, entry, entry.hold) for entry in entries if entry.hold]


def remedy_for(held: Sequence[HeldCopy], where: str) -> str:
    """`where` is the arguments that make a command act on these holds."""
    ways = sorted({way_back(each.hold.cause, where) for each in held}) or ["undo the change"]
    return f"to keep them, {', or '.join(ways)}; to review them, run `federation approve {where}`"


def pending_in(owner: TypedResource, member: str | None) -> list[HeldCopy]:
    """Also the copies of a deletion that a pause or an outage has put off, and so are not held."""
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
) -> list[HeldCopy]:
    resources = await _Resources.within(host, namespace)
    await resources.feed.load()
    held = (each for owner in resources.by_uid().values() for each in copies_of(owner, member))
    return sorted(held, key=lambda each: (each.entry.name, each.owner.full_name))


async def approve(
    host: Host,
    namespace: str,
    shown: Sequence[HeldCopy],
    timeout: float,
    on_progress: Callable[[int], None],
) -> dict[str, str]:
    """Each token names one hold, so nothing else can go. Returns what stays, and why."""
    by_owner: dict[str, list[HeldCopy]] = {}
    for each in shown:
        by_owner.setdefault(_uid(each), []).append(each)
    refused: dict[str, str] = {}

    async def give(uid: str) -> None:
        tokens = ",".join(each.hold.token for each in by_owner[uid])
        if why := await _mark(host, by_owner[uid][0].owner, markers.APPROVE_REMOVALS, tokens):
            refused[uid] = why

    async def withdraw(uid: str) -> None:
        await _mark(host, by_owner[uid][0].owner, markers.APPROVE_REMOVALS, None)

    with cancelled_on_termination():
        try:
            await in_parallel(give, by_owner)
            given = [each for each in shown if _uid(each) not in refused]
            left = await _until_gone(host, namespace, given, timeout, on_progress)
        finally:
            await in_parallel(withdraw, by_owner.keys() - refused.keys())
    return left | {_name(each): refused[_uid(each)] for each in shown if _uid(each) in refused}


async def keep(
    host: Host,
    namespace: str | None,
    shown: Sequence[HeldCopy],
    timeout: float,
    on_progress: Callable[[int], None],
) -> dict[str, str]:
    """Ends the deletion of these resources without their copies. Returns what stays, and why."""
    by_owner = {_uid(each): each.owner for each in shown}
    answers = await in_parallel(
        lambda owner: _mark(host, owner, markers.ORPHAN, "true"), by_owner.values()
    )
    refused = {uid: why for uid, why in zip(by_owner, answers, strict=True) if why}
    marked = [each for each in shown if _uid(each) not in refused]
    left = await _until_gone(host, namespace, marked, timeout, on_progress)
    return left | {_name(each): refused[_uid(each)] for each in shown if _uid(each) in refused}


async def _mark(host: Host, owner: TypedResource, name: str, value: str | None) -> str:
    """Returns why the user may not. One such resource does not stop the others."""
    type_ = owner.config.federated
    try:
        await host.annotate(type_, owner.resource, {name: value})
    except ApiError as error:
        if error.code == 403:
            return f"you may not patch {type_.plural}; ask an administrator"
        # A resource that is gone, or was created anew, has no hold left.
        if error.code not in (404, 409, 422):
            raise
    return ""


async def _until_gone(
    host: Host,
    namespace: str | None,
    held: Sequence[HeldCopy],
    timeout: float,
    on_progress: Callable[[int], None],
) -> dict[str, str]:
    resources = await _Resources.within(host, namespace)
    deadline = time.monotonic() + timeout
    async with resources.feed.watching():
        while True:
            now, left, waiting = resources.by_uid(), {}, 0
            for each in held:
                owner = now.get(_uid(each))
                entry = owner.entry(each.entry.name) if owner else None
                if entry is None or (each.hold.recreate and not entry.status):
                    continue
                if entry.hold and entry.hold != each.hold:
                    left[_name(each)] = "its hold has changed, so review it again"
                elif not (entry.status or (owner and owner.resource.deleting)):
                    left[_name(each)] = "it is no longer to be removed"
                else:
                    words = ": ".join(filter(None, [entry.status, entry.message]))
                    left[_name(each)] = words or "the controller has not got to it"
                    waiting += entry.status != State.PAUSED
            if not waiting or time.monotonic() >= deadline:
                return left
            on_progress(waiting)
            await resources.feed.changed(deadline - time.monotonic())


def _uid(held: HeldCopy) -> str:
    return held.owner.resource.metadata.uid


def _name(held: HeldCopy) -> str:
    return f"{held.owner.full_name} in {held.entry.name}"
