"""Lets held removals go, and only those that the user has been shown.

A member's status has a count and an opaque token for its held set; the names are in the status of
each resource. These are written at different times, so a set counts as the token's only when the
count, the resources' statuses and the plan all agree.
"""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from federation.admin.host.cache import HostCache, not_ready_reason
from federation.admin.host.connection import Host
from federation.admin.host.resource_cache import TypedResource
from federation.admin.removals.holds import HeldCopy, held_in
from federation.admin.removals.signals import cancelled_on_termination
from federation.api import markers
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.federated import MemberStatus, State
from federation.errors import UserError
from federation.kube.errors import ApiError
from federation.objects import Json
from federation.plan.intents import Intent, Release, Remove, Write
from federation.plan.removal import PROTECTED
from federation.plan.truncate import some_of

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
    """One resource in one member: what its status says, and what the plan wants."""

    owner: TypedResource
    entry: MemberStatus
    intent: Intent

    @property
    def uid(self) -> str:
        return self.owner.resource.metadata.uid

    @property
    def held(self) -> bool:
        return self.entry.hold is not None and not self.stale

    @property
    def stale(self) -> bool:
        """Status has yet to catch up with a removal, or with its being called off."""
        entry = self.entry
        if not isinstance(self.intent, Remove):
            return isinstance(self.intent, Write) and bool(entry.hold and not entry.hold.recreate)
        # An annotation does not change the generation, so an observed status can still be stale.
        if (entry.status, entry.message) == (PROTECTED.state, PROTECTED.message):
            return True
        under_way = entry.status == State.WAITING_FOR_REMOVAL and entry.message
        return not (self.owner.resource.observed and (entry.status in _SETTLED_STATES or under_way))

    @property
    def state(self) -> str:
        if not (isinstance(self.intent, Remove | Release) or self.entry.status):
            return "it is no longer to be removed"
        words = ": ".join(filter(None, [self.entry.status, self.entry.message]))
        return words or "the controller has not got to it"


def copies_in(cache: HostCache, member: str) -> list[CopyStatus]:
    snapshot = cache.snapshot()
    return [
        CopyStatus(owner, entry, owner.decide(snapshot).intent_for(member))
        for owner in cache.feed.resources()
        if (entry := owner.entry(member))
    ]


def held_set(cluster: Cluster, copies: list[CopyStatus]) -> list[CopyStatus] | None:
    """What the member's token stands for. None while that cannot be told."""
    hold, held = cluster.status.held_removals, [copy for copy in copies if copy.held]
    agreed = len(held) == (hold.count if hold else 0) and not any(copy.stale for copy in copies)
    return held if agreed else None


def ready_member(cache: HostCache, name: str) -> str:
    """The name under which a ready member is served."""
    cache.member(name)
    member = cache.cluster_infos()[name].served_as
    if not (cluster := cache.member(member)).status.ready:
        raise UserError(f"{name} is not ready ({not_ready_reason(cluster)}); bring it back first")
    return member


async def review(host: Host, name: str, timeout: float) -> list[HeldCopy]:
    """The held set, once it has settled."""
    cache = await HostCache.whole(host)
    deadline = time.monotonic() + timeout
    async with cache.feed.watching():
        while True:
            member = ready_member(cache, name)
            cluster, copies = cache.member(member), copies_in(cache, member)
            if not (cluster.status.held_removals or any(c.stale or c.held for c in copies)):
                return []
            if (held := held_set(cluster, copies)) is not None:
                return [each for copy in held for each in held_in(copy.owner, member)]
            if (left := deadline - time.monotonic()) <= 0:
                raise UserError(_mismatch_message(cluster, copies))
            await cache.feed.changed(left)


def _mismatch_message(cluster: Cluster, copies: list[CopyStatus]) -> str:
    hold = cluster.status.held_removals
    odd = [c for c in copies if c.stale or (isinstance(c.intent, Remove) and not c.held)]
    unclear = some_of(
        [f"{copy.owner.full_name} ({copy.entry.status or 'pending'})" for copy in odd]
    )
    return (
        f"cannot tell exactly what is held: {cluster.metadata.name} counts "
        f"{hold.count if hold else 0}, and {sum(copy.held for copy in copies)} resources say so"
        f"{f'; unclear are {unclear}' if odd else ''}; run `federation doctor`, then this again"
    )


class Approver:
    """Approves each hold that lies within what was shown, and raises UserError at any other."""

    def __init__(
        self, cache: HostCache, member: str, was_shown: Callable[[CopyStatus], bool]
    ) -> None:
        self._cache = cache
        self._member = member
        self._was_shown = was_shown
        self._token = ""

    @asynccontextmanager
    async def withdrawing_on_exit(self) -> AsyncIterator[None]:
        """No approval is left behind: it would let the set go later, with nobody watching."""
        with cancelled_on_termination():
            try:
                yield
            finally:
                if self._token:
                    await self._withdraw()

    async def approve_if_shown(self, copies: list[CopyStatus]) -> None:
        cluster = self._cache.member(self._member)
        hold, held = cluster.status.held_removals, held_set(cluster, copies)
        if not (hold and held) or self._cache.feed.outage:
            return
        if unseen := [copy.owner.full_name for copy in held if not self._was_shown(copy)]:
            raise UserError(
                f"the held set now includes {some_of(unseen)}, which you were not shown, so it "
                f"stays held; review it with `federation approve {self._member}`, "
                "or undo the change"
            )
        if cluster.metadata.annotations.get(markers.APPROVE_REMOVALS) != hold.token:
            self._token = hold.token
            await annotate(self._cache, cluster, {markers.APPROVE_REMOVALS: hold.token})

    async def _withdraw(self) -> None:
        host = self._cache.host
        patch = {"metadata": {"annotations": {markers.APPROVE_REMOVALS: None}}}
        await host.client.patch(CLUSTERS, (host.system_namespace, self._member), patch)


async def annotate(cache: HostCache, cluster: Cluster, marks: Mapping[str, str | None]) -> bool:
    """False if the member is no longer as we saw it. The feed then brings the news."""
    client = cache.host.client
    patch: Json = {"resourceVersion": cluster.metadata.resource_version, "annotations": marks}
    try:
        answer = await client.patch(CLUSTERS, cluster.key, {"metadata": patch})
    except ApiError as error:
        if error.code == 409:
            return False
        raise
    cache.update(client.decode(answer, Cluster))
    return True


async def approve(
    host: Host,
    name: str,
    shown: Sequence[HeldCopy],
    timeout: float,
    on_progress: Callable[[int], None],
) -> dict[str, str]:
    """Lets these removals go. Returns those that could have gone and have not, and why."""
    cache = await HostCache.whole(host)
    deadline = time.monotonic() + timeout
    holds = {each.owner.resource.metadata.uid: each.hold for each in shown}
    ready = {each.owner.resource.metadata.uid for each in shown if not each.blocker}
    async with cache.feed.watching():
        member = ready_member(cache, name)
        approver = Approver(cache, member, lambda copy: copy.entry.hold == holds.get(copy.uid))
        async with approver.withdrawing_on_exit():
            while True:
                copies = copies_in(cache, member)
                left = [
                    copy
                    for copy in copies
                    if copy.uid in ready and (copy.entry.status or not holds[copy.uid].recreate)
                ]
                going = sum(isinstance(c.intent, Remove) or holds[c.uid].recreate for c in left)
                if not going or time.monotonic() >= deadline:
                    return {copy.owner.full_name: copy.state for copy in left}
                await approver.approve_if_shown(copies)
                on_progress(going)
                await cache.feed.changed(deadline - time.monotonic())
