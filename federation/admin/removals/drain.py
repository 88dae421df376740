"""Removes our copies from a member. It never deletes more than the preview showed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from federation.admin.host import Host, HostCache, TypedResource, in_parallel
from federation.admin.host.cache import is_drained
from federation.admin.members.clients import MemberClient, connect, query_members
from federation.admin.removals.approve import CopyStatus, approve_while_waiting, ready_member
from federation.admin.removals.waiting import Waiter
from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.api.federated import State
from federation.errors import UserError
from federation.kube.client import METADATA
from federation.objects import Object
from federation.plan.copy.actions import DeleteCopy, Guard, ReleaseCopy
from federation.plan.copy.contents import is_container
from federation.plan.copy.volumes import may_hold_data
from federation.plan.decision import Decision
from federation.plan.inputs import HostSnapshot
from federation.plan.names import copy_key
from federation.plan.outcome import Outcome
from federation.plan.truncate import short_list

_NOT_OURS = State.ALREADY_EXISTS, State.MANAGED_LABEL_FALSE, State.OTHER_FEDERATION


@dataclass(frozen=True)
class PlannedRemoval:
    owner: TypedResource
    action: Literal["delete", "release", "keep"]
    remark: str = ""
    data: bool = False


async def preview(host: Host, name: str) -> list[PlannedRemoval]:
    cache = await HostCache.whole(host)
    await cache.load()
    return _plan_removals(cache, _drainable(cache, name))


async def drain(
    host: Host, name: str, shown: Iterable[PlannedRemoval], waiter: Waiter
) -> list[PlannedRemoval]:
    """Returns the copies that are still there, and why. The member stays marked as drained."""
    confirmed = {removal.owner.uid for removal in shown if removal.action == "delete"}
    cache = await HostCache.whole(host)

    def was_shown(copy: CopyStatus) -> bool:
        return copy.owner.uid in confirmed or not _is_being_removed(copy)

    def count_pending(copies: list[CopyStatus]) -> int:
        if not is_drained(cache.member(name)):
            raise UserError(f"somebody has undone the drain of {name}; ask before retrying")
        return sum(map(_is_being_removed, copies))

    async with cache.watching():
        member = await _mark_drained(cache, name, confirmed)
        copies = await approve_while_waiting(cache, member, waiter, was_shown, count_pending)
    snapshot = cache.snapshot()
    return [_remaining(snapshot, copy) for copy in copies]


async def undo(host: Host, name: str, dry_run: bool) -> bool:
    """False if the member was not drained."""
    cache = HostCache(host, ())
    await cache.load()
    cache.member(name)
    infos = cache.snapshot().clusters
    drained = [
        c.name for c in infos.values() if c.served_as == infos[name].served_as and c.draining
    ]
    for each in () if dry_run else drained:
        await host.annotate(CLUSTERS, cache.member(each), {markers.DRAIN: None})
    return bool(drained)


async def released_containers(
    host: Host, name: str, shown: Iterable[PlannedRemoval]
) -> list[PlannedRemoval]:
    """Asks the member which Namespaces and CRDs were released instead of deleted."""
    containers = [
        removal.owner
        for removal in shown
        if removal.action == "delete" and is_container(removal.owner.target)
    ]
    if not containers:
        return []

    async def look(member: MemberClient) -> list[PlannedRemoval]:
        async def exists(owner: TypedResource) -> bool:
            key = copy_key(owner.resource.key, owner.target)
            copy = await member.client.read(owner.target, key, Object, METADATA)
            return copy is not None and copy.metadata.deletion_timestamp is None

        remark = "it is not empty, or is the host's own"
        checked = zip(containers, await in_parallel(exists, containers), strict=True)
        return [PlannedRemoval(owner, "release", remark) for owner, there in checked if there]

    async with connect(host, [name]) as members:
        answers = await query_members(members, look)
    if name in answers.errors:
        raise answers.errors[name]
    return answers.values[name]


async def _mark_drained(cache: HostCache, name: str, confirmed: Collection[str]) -> str:
    """Rechecks the preview first, because the budget lets a small drain pass unapproved."""
    while True:
        member = _drainable(cache, name)
        removals = _plan_removals(cache, member)
        if new := [
            r.owner.full_name
            for r in removals
            if r.action == "delete" and r.owner.uid not in confirmed
        ]:
            raise UserError(
                f"since the preview, the drain has come to include {short_list(new)}; "
                "nothing was changed, so run this again"
            )
        if await cache.annotate(cache.member(name), {markers.DRAIN: "true"}):
            return member
        await cache.changed(1)


def _drainable(cache: HostCache, name: str) -> str:
    """Refuses a paused or unready member: its drain would run later, with nobody watching."""
    member = ready_member(cache, name)
    if cache.settings.config.paused or member in cache.snapshot().paused_members:
        raise UserError(f"writes to {name} are paused; resume them first (see `federation doctor`)")
    return member


def _plan_removals(cache: HostCache, member: str) -> list[PlannedRemoval]:
    now = cache.snapshot()
    draining = msgspec.structs.replace(now.clusters[member], draining=True)
    after = replace(now, clusters={**now.clusters, member: draining})
    removals = []
    for owner in cache.resources():
        entry = owner.entry(member)
        # Status may not yet list a copy that has just been written.
        if not (entry or member in owner.decide(now).intents):
            continue
        if entry and entry.status in _NOT_OURS:
            removals.append(PlannedRemoval(owner, "keep", f"it is not ours ({entry.status})"))
        else:
            removals.append(_plan_removal(owner, owner.decide(after), member))
    return removals


def _plan_removal(owner: TypedResource, decision: Decision, member: str) -> PlannedRemoval:
    match owner.expected_action(decision, member):
        case DeleteCopy(guards=guards):
            remark = "if empty by then, else released" * (Guard.EMPTY in guards)
            data = may_hold_data(owner.target, owner.resource)
            return PlannedRemoval(owner, "delete", remark, data)
        case Outcome(message=message):
            problem = decision.problem.message if decision.problem else ""
            return PlannedRemoval(owner, "keep", message or problem)
    return PlannedRemoval(owner, "release", f"it keeps running, as {markers.ORPHAN} asks")


def _is_being_removed(copy: CopyStatus) -> bool:
    stuck = copy.entry.status == State.REMOVAL_HELD and not (copy.held or copy.stale)
    return isinstance(copy.action, ReleaseCopy) or (
        isinstance(copy.action, DeleteCopy) and not stuck
    )


def _remaining(snapshot: HostSnapshot, copy: CopyStatus) -> PlannedRemoval:
    if isinstance(copy.action, Outcome):
        return _plan_removal(copy.owner, copy.owner.decide(snapshot), copy.entry.name)
    return PlannedRemoval(copy.owner, "keep", copy.state)
