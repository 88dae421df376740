"""Following a staged rollout, reading its history, and undoing or promoting it."""

import msgspec

from federation.admin.host import Host, ResourceCache, TypedResource
from federation.admin.host.selection import select_one
from federation.api import markers
from federation.api.federated import Federated, Health
from federation.api.revisions import read_revision, revision_name
from federation.api.rollout import Phase, RolloutStatus, WaveStatus
from federation.errors import UserError
from federation.objects import SECRETS, Json
from federation.plan.rollout import target_of, undo_target
from federation.plan.status import PROPAGATION
from federation.plan.truncate import short_list
from federation.plan.waves import (
    blocking_wave,
    promote_annotation,
    skip_messages,
    skippable,
    wave_to_skip,
)


async def cache_for(host: Host, kind: str, name: str, namespace: str | None) -> ResourceCache:
    return ResourceCache(host, [await select_one(host, kind, name, namespace)])


async def load(host: Host, kind: str, name: str, namespace: str | None) -> TypedResource:
    cache = await cache_for(host, kind, name, namespace)
    await cache.load()
    return staged(cache)


def progress(resource: Federated) -> tuple[str, bool]:
    """Returns a status line and whether the rollout is done. Raises UserError if it failed."""
    state, propagation = _current(resource), resource.read_status().condition(PROPAGATION)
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
    return "; ".join([done, *skip_messages(state)]), True


def history(resource: Federated) -> list[list[str]]:
    status = resource.read_status()
    state = status.rollout or RolloutStatus()
    return [
        [
            str(entry.revision),
            str(entry.generation),
            entry.created_at,
            entry.result or (state.phase if entry.revision == state.target else "Superseded"),
            short_list(
                [c.name for c in status.clusters if state.revision_in(c.name) == entry.revision]
            ),
        ]
        for entry in state.history
    ]


async def content(host: Host, typed: TypedResource, number: int) -> Json:
    if typed.target.name == SECRETS.name:
        raise UserError(
            "a Secret's values are not printed; use `federation rollout undo` to go back"
        )
    key = host.system_namespace, revision_name(typed.uid, number)
    if not (raw := await host.client.get(SECRETS, key)):
        raise UserError(f"there is no revision {number}; see `federation rollout history`")
    return msgspec.json.decode(read_revision(raw).content, type=Json)


async def undo(host: Host, typed: TypedResource, wanted: int, dry_run: bool) -> int:
    """Returns the revision that the members will run."""
    state = _require_current(typed)
    number = undo_target(state, wanted)
    annotations = {markers.UNDO: f"{state.revision}:{number}"}
    await host.annotate(typed.config.federated, typed.resource, annotations, dry_run)
    return number


async def promote(
    host: Host, typed: TypedResource, revision: int, name: str, dry_run: bool
) -> tuple[int, WaveStatus]:
    """Returns the revision and the skipped wave. Pass 0 and "" for the current ones."""
    state = _require_current(typed)
    if revision and revision != state.target:
        raise UserError(
            f"the rollout is of revision {state.target}, not {revision}; "
            "see `federation rollout history`"
        )
    if not (waves := skippable(state)):
        advice = "run `federation rollout resume`" if state.failed else "there is nothing to skip"
        raise UserError(f"no wave of revision {state.target} is under way; {advice}")
    unready = {c.name for c in typed.status.clusters if c.health and c.health != Health.READY}
    named = (index for index, wave in waves.items() if wave.name == name)
    if (index := next(named, None) if name else blocking_wave(state, unready)) is None:
        names = short_list([wave.name for wave in waves.values()])
        raise UserError(f"the rollout is not waiting for a wave {name!r}; name one of {names}")
    annotations = {markers.PROMOTE: promote_annotation(state, index)}
    await host.annotate(typed.config.federated, typed.resource, annotations, dry_run)
    return state.target, waves[index]


def staged(cache: ResourceCache) -> TypedResource:
    (typed,) = cache.resources()
    if "rollout" not in msgspec.json.decode(typed.resource.spec):
        raise UserError(f"{typed.name} has no spec.rollout; add one, or use `federation wait`")
    return typed


def _require_current(typed: TypedResource) -> RolloutStatus:
    if state := _current(typed.resource):
        return state
    raise UserError("the controller has not taken in the latest change; see `federation status`")


def _current(resource: Federated) -> RolloutStatus | None:
    """The rollout's status, or None until it reflects the current spec and annotations."""
    state, annotations = resource.read_status().rollout, resource.metadata.annotations
    if state is None or not resource.observed:
        return None
    if wave_to_skip(state, annotations.get(markers.PROMOTE, "")):
        return None
    seen = state.target == target_of(state, annotations.get(markers.UNDO, ""))
    return state if seen and state.retried == annotations.get(markers.RETRY, "") else None
