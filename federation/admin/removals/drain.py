"""Empties a member of our copies: a preview, and then no more than was previewed."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from federation.admin.host.cache import Scene, is_drained
from federation.admin.host.connection import Host
from federation.admin.host.parallel import in_parallel
from federation.admin.host.resource_cache import Found
from federation.admin.members.clients import Member, ask, connect
from federation.admin.removals.approve import Approver, Tie, annotate, lane_of, ties_to
from federation.api import markers
from federation.api.cluster import CLUSTERS
from federation.api.federated import State
from federation.errors import UserError
from federation.kube.client import METADATA
from federation.objects import Object
from federation.plan.copy.contents import is_container
from federation.plan.copy.volumes import may_hold_data
from federation.plan.decision import Decision
from federation.plan.inputs import HostSnapshot
from federation.plan.intents import Hold, Release, Remove
from federation.plan.names import copy_key
from federation.plan.truncate import some_of

_NOT_OURS = State.ALREADY_EXISTS, State.MANAGED_LABEL_FALSE, State.OTHER_FEDERATION


@dataclass(frozen=True)
class Fate:
    found: Found
    action: Literal["delete", "release", "keep"]
    remark: str = ""
    data: bool = False

    @property
    def uid(self) -> str:
        return self.found.resource.metadata.uid


def _deletion(found: Found) -> Fate:
    remark = "if empty by then, else released" * is_container(found.target)
    return Fate(found, "delete", remark, may_hold_data(found.target, found.resource))


async def preview(host: Host, name: str) -> list[Fate]:
    scene = await Scene.whole(host)
    await scene.feed.load()
    return _fates(scene, _drainable(scene, name))


async def drain(
    host: Host, name: str, shown: Iterable[Fate], timeout: float, on_progress: Callable[[int], None]
) -> list[Fate]:
    """Returns the copies that are still there, and why. The member stays marked as drained."""
    doomed = {fate.uid for fate in shown if fate.action == "delete"}
    scene = await Scene.whole(host)
    deadline = time.monotonic() + timeout
    async with scene.feed.watching():
        lane = await _begin(scene, name, doomed)
        approver = Approver(scene, lane, lambda tie: tie.uid in doomed or not _is_going(tie))
        async with approver.on_duty():
            while True:
                if not is_drained(scene.member(name)):
                    raise UserError(f"somebody has undone the drain of {name}; ask before retrying")
                ties = ties_to(scene, lane)
                going = sum(map(_is_going, ties))
                if not going or time.monotonic() >= deadline:
                    moment = scene.moment()
                    return [_staying(moment, tie) for tie in ties]
                await approver.consider(ties)
                on_progress(going)
                await scene.feed.changed(deadline - time.monotonic())


async def undo(host: Host, name: str, dry_run: bool) -> bool:
    """False if the member was not drained."""
    scene = Scene(host, ())
    await scene.feed.load()
    scene.member(name)
    sites = scene.sites()
    drained = [
        s.name for s in sites.values() if s.served_as == sites[name].served_as and s.draining
    ]
    patch = {"metadata": {"annotations": {markers.DRAIN: None}}}
    for each in () if dry_run else drained:
        await host.client.patch(CLUSTERS, scene.member(each).key, patch)
    return bool(drained)


async def survivors(
    host: Host, name: str, shown: Iterable[Fate], plugins: Collection[str]
) -> list[Fate]:
    """The Namespaces and CRDs that were released instead. Only the member can tell."""
    containers = [
        fate.found for fate in shown if fate.action == "delete" and is_container(fate.found.target)
    ]
    if not containers:
        return []

    async def look(member: Member) -> list[Fate]:
        async def stands(found: Found) -> bool:
            key = copy_key(found.resource.key, found.target)
            copy = await member.client.read(found.target, key, Object, METADATA)
            return copy is not None and copy.metadata.deletion_timestamp is None

        remark = "it is not empty, or is the host's own"
        standing = zip(containers, await in_parallel(stands, containers), strict=True)
        return [Fate(found, "release", remark) for found, there in standing if there]

    async with connect(host, [name], plugins) as members:
        answers = await ask(members, look)
    if name in answers.errors:
        raise answers.errors[name]
    return answers.values[name]


async def _begin(scene: Scene, name: str, doomed: Collection[str]) -> str:
    """The budget lets a small drain through unasked, so the preview must still be true."""
    while True:
        lane = _drainable(scene, name)
        fates = _fates(scene, lane)
        if new := [
            f.found.full_name for f in fates if f.action == "delete" and f.uid not in doomed
        ]:
            raise UserError(
                f"since the preview, the drain has come to include {some_of(new)}; "
                "nothing was changed, so run this again"
            )
        if await annotate(scene, scene.member(name), {markers.DRAIN: "true"}):
            return lane
        await scene.feed.changed(1)


def _drainable(scene: Scene, name: str) -> str:
    """A drain that cannot act now would act later, with nobody watching."""
    lane = lane_of(scene, name)
    if scene.settings.config.paused or lane in scene.moment().paused_members:
        raise UserError(f"writes to {name} are paused; resume them first (see `federation doctor`)")
    return lane


def _fates(scene: Scene, lane: str) -> list[Fate]:
    now = scene.moment()
    draining = msgspec.structs.replace(now.clusters[lane], draining=True)
    after = replace(now, clusters={**now.clusters, lane: draining})
    fates = []
    for found in scene.feed.resources():
        entry = found.entry(lane)
        # Status may not yet tell of a copy that has just been written.
        if not (entry or lane in found.decide(now).intents):
            continue
        if entry and entry.status in _NOT_OURS:
            fates.append(Fate(found, "keep", f"it is not ours ({entry.status})"))
        else:
            fates.append(_fate(found, found.decide(after), lane))
    return fates


def _fate(found: Found, decision: Decision, lane: str) -> Fate:
    match decision.intent_for(lane):
        case Remove():
            return _deletion(found)
        case Hold(message=message):
            problem = decision.problem.message if decision.problem else ""
            return Fate(found, "keep", message or problem)
    return Fate(found, "release", f"it keeps running, as {markers.ORPHAN} asks")


def _is_going(tie: Tie) -> bool:
    stuck = tie.entry.status == State.REMOVAL_HELD and not (tie.held or tie.unjudged)
    return isinstance(tie.intent, Release) or (isinstance(tie.intent, Remove) and not stuck)


def _staying(moment: HostSnapshot, tie: Tie) -> Fate:
    if isinstance(tie.intent, Hold):
        return _fate(tie.found, tie.found.decide(moment), tie.entry.name)
    return Fate(tie.found, "keep", tie.state)
