"""Approves the held removals in one member, but only those that the user was shown.

A member's status has a count and an opaque token for its held set. The names are in the status of
each resource. These are written at different times, so we trust that the token covers a set only
when the count, the resources' statuses and the plan all agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from federation.admin.host import Host, HostCache, TypedResource
from federation.admin.host.cache import not_ready_reason
from federation.admin.removals.holds import HeldCopy, held_in
from federation.admin.removals.waiting import (
    NOT_REMOVED,
    Waiter,
    cancelled_on_termination,
    describe,
)
from federation.api import markers
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.federated import MemberStatus, State
from federation.errors import UserError
from federation.plan.copy.actions import DeleteCopy, ReleaseCopy, RemovalAction
from federation.plan.intents import Write
from federation.plan.removal import PROTECTED
from federation.plan.truncate import short_list

_SETTLED_STATES = {
    State.REMOVAL_HELD,
    State.RETRIEVAL_FAILED,
    State.DELETION_FAILED,
    State.DELETION_TIMED_OUT,
    State.LABEL_REMOVAL_FAILED,
    State.LABEL_REMOVAL_TIMED_OUT,
}


@dataclass(frozen=True)
class CopyStatus:
    """One resource in one member: its reported status, and what the controller will do."""

    owner: TypedResource
    entry: MemberStatus
    action: Write | RemovalAction

    @property
    def held(self) -> bool:
        return self.entry.hold is not None and not self.stale

    @property
    def stale(self) -> bool:
        """Whether the status predates a planned removal, or the cancelling of one."""
        entry = self.entry
        if not isinstance(self.action, DeleteCopy):
            return isinstance(self.action, Write) and bool(entry.hold and not entry.hold.recreate)
        # An annotation does not change the generation, so an observed status can still be stale.
        if (entry.status, entry.message) == (PROTECTED.state, PROTECTED.message):
            return True
        under_way = entry.status == State.WAITING_FOR_REMOVAL and entry.message
        return not (self.owner.resource.observed and (entry.status in _SETTLED_STATES or under_way))

    @property
    def state(self) -> str:
        removing = isinstance(self.action, DeleteCopy | ReleaseCopy)
        return describe(self.entry) if removing or self.entry.status else NOT_REMOVED


def copies_in(cache: HostCache, member: str) -> list[CopyStatus]:
    snapshot = cache.snapshot()
    return [
        CopyStatus(owner, entry, owner.expected_action(owner.decide(snapshot), member))
        for owner in cache.resources()
        if (entry := owner.entry(member))
    ]


def held_set(cluster: Cluster, copies: list[CopyStatus]) -> list[CopyStatus] | None:
    """The copies that the member's token covers. None until its count and the statuses agree."""
    hold, held = cluster.status.held_removals, [copy for copy in copies if copy.held]
    agreed = len(held) == (hold.count if hold else 0) and not any(copy.stale for copy in copies)
    return held if agreed else None


def ready_member(cache: HostCache, name: str) -> str:
    """Resolves an alias to the member that serves it. Raises UserError unless it is ready."""
    cache.member(name)
    member = cache.snapshot().clusters[name].served_as
    if not (cluster := cache.member(member)).status.ready:
        raise UserError(f"{name} is not ready ({not_ready_reason(cluster)}); bring it back first")
    return member


async def review(host: Host, name: str, timeout: float) -> list[HeldCopy]:
    """Returns the member's held copies, waiting until the statuses agree on them."""
    cache = await HostCache.whole(host)

    def check() -> tuple[int, tuple[str, list[CopyStatus] | None]]:
        member = ready_member(cache, name)
        cluster, copies = cache.member(member), copies_in(cache, member)
        if not (cluster.status.held_removals or any(c.stale or c.held for c in copies)):
            return 0, (member, [])
        held, resumed = held_set(cluster, copies), cache.stale_pauses()
        return held is None or any((c.owner.uid, member) in resumed for c in held), (member, held)

    async with cache.watching():
        member, held = await Waiter(timeout).until_none(cache, check)
    if held is None:
        raise UserError(_mismatch_message(cache.member(member), copies_in(cache, member)))
    return [each for copy in held for each in held_in(copy.owner, member)]


def _mismatch_message(cluster: Cluster, copies: list[CopyStatus]) -> str:
    hold = cluster.status.held_removals
    odd = [c for c in copies if c.stale or (isinstance(c.action, DeleteCopy) and not c.held)]
    unclear = short_list(
        [f"{copy.owner.full_name} ({copy.entry.status or 'pending'})" for copy in odd]
    )
    return (
        f"cannot tell exactly what is held: {cluster.metadata.name} counts "
        f"{hold.count if hold else 0}, and {sum(copy.held for copy in copies)} resources say so"
        f"{f'; unclear are {unclear}' if odd else ''}; run `federation doctor`, then this again"
    )


async def approve_while_waiting(
    cache: HostCache,
    member: str,
    waiter: Waiter,
    was_shown: Callable[[CopyStatus], bool],
    count_pending: Callable[[list[CopyStatus]], int],
) -> list[CopyStatus]:
    """Approves each held set until no copy is pending, and returns the member's remaining copies.

    Raises UserError if a held set includes a copy that the user was not shown.
    """
    approved: Cluster | None = None

    def check() -> tuple[int, list[CopyStatus]]:
        copies = copies_in(cache, member)
        return count_pending(copies), copies

    async def approve_held(copies: list[CopyStatus]) -> None:
        nonlocal approved
        cluster = cache.member(member)
        hold, held = cluster.status.held_removals, held_set(cluster, copies)
        if not (hold and held) or cache.outage:
            return
        if unseen := [copy.owner.full_name for copy in held if not was_shown(copy)]:
            raise UserError(
                f"the held set now includes {short_list(unseen)}, which you were not shown, so it "
                f"stays held; review it with `federation approve {member}`, or undo the change"
            )
        if cluster.metadata.annotations.get(markers.APPROVE_REMOVALS) != hold.token:
            approved = cluster
            await cache.annotate(cluster, {markers.APPROVE_REMOVALS: hold.token})

    with cancelled_on_termination():
        try:
            return await waiter.until_none(cache, check, approve_held)
        finally:
            # An approval that stayed behind would let the set go later, with nobody watching.
            if approved:
                await cache.host.annotate(CLUSTERS, approved, {markers.APPROVE_REMOVALS: None})


async def approve(
    host: Host, name: str, shown: Sequence[HeldCopy], waiter: Waiter
) -> dict[str, str]:
    """Approves these removals. Returns the unblocked copies that are still there, with reasons."""
    cache = await HostCache.whole(host)
    holds = {each.owner.uid: each.hold for each in shown}
    ready = {each.owner.uid for each in shown if not each.blocker}

    def was_shown(copy: CopyStatus) -> bool:
        return copy.entry.hold == holds.get(copy.owner.uid)

    def remains(copy: CopyStatus) -> bool:
        uid = copy.owner.uid
        return uid in ready and bool(copy.entry.status or not holds[uid].recreate)

    def count_pending(copies: list[CopyStatus]) -> int:
        left = filter(remains, copies)
        return sum(isinstance(c.action, DeleteCopy) or holds[c.owner.uid].recreate for c in left)

    async with cache.watching():
        member = ready_member(cache, name)
        copies = await approve_while_waiting(cache, member, waiter, was_shown, count_pending)
    return {copy.owner.full_name: copy.state for copy in filter(remains, copies)}
