"""Following a staged rollout, reading its history, and undoing or promoting it."""

import msgspec

from federation.admin.host.connection import Host
from federation.admin.host.resource_cache import Feed, Found
from federation.admin.host.selection import select_one
from federation.admin.resources.pause import annotate
from federation.api import markers
from federation.api.federated import Federated, Health
from federation.api.revisions import read_revision, revision_name
from federation.api.rollout import Phase, RolloutStatus, WaveStatus
from federation.errors import UserError
from federation.objects import SECRETS, Json
from federation.plan.rollout import target_of, undo_target
from federation.plan.status import PROPAGATION
from federation.plan.truncate import some_of
from federation.plan.waves import holding_up, promotion, skippable, skips, wave_to_skip


async def feed_of(host: Host, type_: str, name: str, namespace: str | None) -> Feed:
    return Feed(host, [await select_one(host, type_, name, namespace)])


async def load(host: Host, type_: str, name: str, namespace: str | None) -> Found:
    feed = await feed_of(host, type_, name, namespace)
    await feed.load()
    return staged(feed)


def progress(found: Federated) -> tuple[str, bool]:
    """One line, and whether the rollout is done. Raises UserError if it has failed."""
    state, propagation = _current(found), found.read_status().condition(PROPAGATION)
    if state is None or propagation is None:
        return "Waiting for the controller to take in the change", False
    if state.failed:
        raise UserError(state.message)
    if state.phase == Phase.PROGRESSING:
        detail = "paused" if state.paused else state.message
        return f"Rolling out revision {state.target}: {detail}", False
    if propagation.status != "True":
        return f"Rolling out revision {state.target}: {propagation.message}", False
    done = f"Revision {state.target} successfully rolled out"
    return "; ".join([done, *skips(state)]), True


def history(found: Federated) -> list[list[str]]:
    status = found.read_status()
    state = status.rollout or RolloutStatus()
    return [
        [
            str(entry.revision),
            str(entry.generation),
            entry.created_at,
            entry.result or (state.phase if entry.revision == state.target else "Superseded"),
            some_of(
                [c.name for c in status.clusters if state.revision_in(c.name) == entry.revision]
            ),
        ]
        for entry in state.history
    ]


async def content(host: Host, found: Found, number: int) -> Json:
    if found.target.name == SECRETS.name:
        raise UserError(
            "a Secret's values are not printed; use `federation rollout undo` to go back"
        )
    key = host.system_namespace, revision_name(found.resource.metadata.uid, number)
    if not (raw := await host.client.get(SECRETS, key)):
        raise UserError(f"there is no revision {number}; see `federation rollout history`")
    stored: Json = msgspec.json.decode(read_revision(raw).content)
    return stored


async def undo(host: Host, found: Found, wanted: int, dry_run: bool) -> int:
    """Returns the revision that the members will run."""
    state = _require_current(found)
    number = undo_target(state, wanted)
    type_ = found.config.federated
    await annotate(
        host, type_, found.resource, {markers.UNDO: f"{state.revision}:{number}"}, dry_run
    )
    return number


async def promote(
    host: Host, found: Found, revision: int, name: str, dry_run: bool
) -> tuple[int, WaveStatus]:
    """Returns the revision, and the wave that it skips. Zero and "" stand for the current ones."""
    state = _require_current(found)
    if revision and revision != state.target:
        raise UserError(
            f"the rollout is of revision {state.target}, not {revision}; "
            "see `federation rollout history`"
        )
    if not (waves := skippable(state)):
        advice = "run `federation rollout resume`" if state.failed else "there is nothing to skip"
        raise UserError(f"no wave of revision {state.target} is under way; {advice}")
    unready = {c.name for c in found.status.clusters if c.health and c.health != Health.READY}
    named = (index for index, wave in waves.items() if wave.name == name)
    if (index := next(named, None) if name else holding_up(state, unready)) is None:
        names = some_of([wave.name for wave in waves.values()])
        raise UserError(f"the rollout is not waiting for a wave {name!r}; name one of {names}")
    type_ = found.config.federated
    await annotate(host, type_, found.resource, {markers.PROMOTE: promotion(state, index)}, dry_run)
    return state.target, waves[index]


def staged(feed: Feed) -> Found:
    (found,) = feed.resources()
    if "rollout" not in msgspec.json.decode(found.resource.spec):
        raise UserError(f"{found.name} has no spec.rollout; add one, or use `federation wait`")
    return found


def _require_current(found: Found) -> RolloutStatus:
    if state := _current(found.resource):
        return state
    raise UserError("the controller has not taken in the latest change; see `federation status`")


def _current(found: Federated) -> RolloutStatus | None:
    """None until status answers to the spec and the annotations as they are now."""
    state, annotations = found.read_status().rollout, found.metadata.annotations
    if state is None or not found.observed:
        return None
    if wave_to_skip(state, annotations.get(markers.PROMOTE, "")):
        return None
    seen = state.target == target_of(state, annotations.get(markers.UNDO, ""))
    return state if seen and state.retried == annotations.get(markers.RETRY, "") else None
