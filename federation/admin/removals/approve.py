"""Lets held removals go, and only those that the user has been shown.

A member's status has a count and an opaque token for its held set; the names are in the status of
each resource. These are written at different times, so a set counts as the token's only when the
count, the resources' statuses and the plan all agree.
"""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from federation.admin.host.cache import Scene, ailment
from federation.admin.host.connection import Host
from federation.admin.host.resource_cache import Found
from federation.admin.removals.holds import Held, held_in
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

_VERDICTS = {
    State.REMOVAL_HELD,
    State.RETRIEVAL_FAILED,
    State.DELETION_FAILED,
    State.DELETION_TIMED_OUT,
    State.LABEL_REMOVAL_FAILED,
    State.LABEL_REMOVAL_TIMED_OUT,
}


@dataclass(frozen=True)
class Tie:
    """One resource in one member: what its status says, and what the plan wants."""

    found: Found
    entry: MemberStatus
    intent: Intent

    @property
    def uid(self) -> str:
        return self.found.resource.metadata.uid

    @property
    def held(self) -> bool:
        return self.entry.hold is not None and not self.unjudged

    @property
    def unjudged(self) -> bool:
        """Status has yet to catch up with a removal, or with its being called off."""
        entry = self.entry
        if not isinstance(self.intent, Remove):
            return isinstance(self.intent, Write) and bool(entry.hold and not entry.hold.recreate)
        # An annotation does not change the generation, so an observed status can still be stale.
        if (entry.status, entry.message) == (PROTECTED.state, PROTECTED.message):
            return True
        under_way = entry.status == State.WAITING_FOR_REMOVAL and entry.message
        return not (self.found.resource.observed and (entry.status in _VERDICTS or under_way))

    @property
    def state(self) -> str:
        if not (isinstance(self.intent, Remove | Release) or self.entry.status):
            return "it is no longer to be removed"
        words = ": ".join(filter(None, [self.entry.status, self.entry.message]))
        return words or "the controller has not got to it"


def ties_to(scene: Scene, lane: str) -> list[Tie]:
    moment = scene.moment()
    return [
        Tie(found, entry, found.decide(moment).intent_for(lane))
        for found in scene.feed.resources()
        if (entry := found.entry(lane))
    ]


def held_set(cluster: Cluster, ties: list[Tie]) -> list[Tie] | None:
    """What the member's token stands for. None while that cannot be told."""
    hold, held = cluster.status.held_removals, [tie for tie in ties if tie.held]
    agreed = len(held) == (hold.count if hold else 0) and not any(tie.unjudged for tie in ties)
    return held if agreed else None


def lane_of(scene: Scene, name: str) -> str:
    """The name under which a ready member is served."""
    scene.member(name)
    lane = scene.sites()[name].served_as
    if not (cluster := scene.member(lane)).status.ready:
        raise UserError(f"{name} is not ready ({ailment(cluster)}); bring it back first")
    return lane


async def review(host: Host, name: str, timeout: float) -> list[Held]:
    """The held set, once it has settled."""
    scene = await Scene.whole(host)
    deadline = time.monotonic() + timeout
    async with scene.feed.watching():
        while True:
            lane = lane_of(scene, name)
            cluster, ties = scene.member(lane), ties_to(scene, lane)
            if not (cluster.status.held_removals or any(t.unjudged or t.held for t in ties)):
                return []
            if (held := held_set(cluster, ties)) is not None:
                return [each for tie in held for each in held_in(tie.found, lane)]
            if (left := deadline - time.monotonic()) <= 0:
                raise UserError(_unsettled(cluster, ties))
            await scene.feed.changed(left)


def _unsettled(cluster: Cluster, ties: list[Tie]) -> str:
    hold = cluster.status.held_removals
    odd = [t for t in ties if t.unjudged or (isinstance(t.intent, Remove) and not t.held)]
    unclear = some_of([f"{tie.found.full_name} ({tie.entry.status or 'pending'})" for tie in odd])
    return (
        f"cannot tell exactly what is held: {cluster.metadata.name} counts "
        f"{hold.count if hold else 0}, and {sum(tie.held for tie in ties)} resources say so"
        f"{f'; unclear are {unclear}' if odd else ''}; run `federation doctor`, then this again"
    )


class Approver:
    """Approves each hold that lies within what was shown, and raises UserError at any other."""

    def __init__(self, scene: Scene, lane: str, was_shown: Callable[[Tie], bool]) -> None:
        self._scene = scene
        self._lane = lane
        self._was_shown = was_shown
        self._token = ""

    @asynccontextmanager
    async def on_duty(self) -> AsyncIterator[None]:
        """No approval is left behind: it would let the set go later, with nobody watching."""
        with cancelled_on_termination():
            try:
                yield
            finally:
                if self._token:
                    await self._withdraw()

    async def consider(self, ties: list[Tie]) -> None:
        cluster = self._scene.member(self._lane)
        hold, held = cluster.status.held_removals, held_set(cluster, ties)
        if not (hold and held) or self._scene.feed.outage:
            return
        if unseen := [tie.found.full_name for tie in held if not self._was_shown(tie)]:
            raise UserError(
                f"the held set now includes {some_of(unseen)}, which you were not shown, so it "
                f"stays held; review it with `federation approve {self._lane}`, or undo the change"
            )
        if cluster.metadata.annotations.get(markers.APPROVE_REMOVALS) != hold.token:
            self._token = hold.token
            await annotate(self._scene, cluster, {markers.APPROVE_REMOVALS: hold.token})

    async def _withdraw(self) -> None:
        host = self._scene.host
        patch = {"metadata": {"annotations": {markers.APPROVE_REMOVALS: None}}}
        await host.client.patch(CLUSTERS, (host.system_namespace, self._lane), patch)


async def annotate(scene: Scene, cluster: Cluster, marks: Mapping[str, str | None]) -> bool:
    """False if the member is no longer as we saw it. The feed then brings the news."""
    client = scene.host.client
    patch: Json = {"resourceVersion": cluster.metadata.resource_version, "annotations": marks}
    try:
        answer = await client.patch(CLUSTERS, cluster.key, {"metadata": patch})
    except ApiError as error:
        if error.code == 409:
            return False
        raise
    scene.update(client.decode(answer, Cluster))
    return True


async def approve(
    host: Host,
    name: str,
    shown: Sequence[Held],
    timeout: float,
    on_progress: Callable[[int], None],
) -> dict[str, str]:
    """Lets these removals go. Returns those that could have gone and have not, and why."""
    scene = await Scene.whole(host)
    deadline = time.monotonic() + timeout
    holds = {each.found.resource.metadata.uid: each.hold for each in shown}
    ready = {each.found.resource.metadata.uid for each in shown if not each.obstacle}
    async with scene.feed.watching():
        lane = lane_of(scene, name)
        approver = Approver(scene, lane, lambda tie: tie.entry.hold == holds.get(tie.uid))
        async with approver.on_duty():
            while True:
                ties = ties_to(scene, lane)
                left = [
                    tie
                    for tie in ties
                    if tie.uid in ready and (tie.entry.status or not holds[tie.uid].recreate)
                ]
                going = sum(isinstance(t.intent, Remove) or holds[t.uid].recreate for t in left)
                if not going or time.monotonic() >= deadline:
                    return {tie.found.full_name: tie.state for tie in left}
                await approver.consider(ties)
                on_progress(going)
                await scene.feed.changed(deadline - time.monotonic())
