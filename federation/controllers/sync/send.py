"""The requests that write a copy, and what we remember of their answers."""

import functools
import time

from federation.api import markers
from federation.api.federated import State
from federation.controllers import metrics
from federation.controllers.sync import pruned, truce
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import Outcome
from federation.kube.client import METADATA
from federation.kube.errors import ApiError
from federation.kube.transport import JSON
from federation.objects import CRDS, Json
from federation.plan.copy.managed_fields import PATCHER
from federation.plan.copy.observed import Copy, observe, read_live
from federation.plan.copy.owned import OwnedFields
from federation.plan.copy.value_patch import value_patch
from federation.plan.intents import Write

# For an apply, Strict only looks for repeated keys, at the price of a second parse.
_APPLY_PARAMS = {"fieldValidation": "Ignore"}
_PATCH_PARAMS = {"fieldValidation": "Strict", "fieldManager": PATCHER}


async def patch(job: Job, intent: Write, copy: Copy) -> Outcome | None:
    """None if the edit takes an apply."""
    slot, stamp = job.slot, copy.stamp
    if not (slot.takes_patches and slot.written and stamp and stamp.hash == slot.written.hash):
        return None
    # Someone may have reordered a list, which only an apply puts back.
    if copy.generation and copy.version != slot.version:
        return None
    if not (changes := _changes(Write(slot.written, stamp), intent, copy.owned)):
        return None
    guards: list[Json] = [
        {"op": "add", "path": f"/metadata/{name}", "value": value}
        for name, value in copy.preconditions.items()
    ]
    job.failure, started = State.UPDATE_FAILED, time.monotonic()
    try:
        answer = await job.session.client.patch(
            intent.body.type, job.key, guards + changes, "", _PATCH_PARAMS, _answer_as(job)
        )
    except ApiError as error:
        if error.code not in (400, 404, 413, 422):
            raise
        # Either the apply will say better what is wrong, or the copy is not laid out as we sent it.
        slot.takes_patches = False
        return None
    return await _written(job, intent, answer, "update", started)


@functools.lru_cache(maxsize=16)
def _changes(old: Write, new: Write, owned: OwnedFields) -> list[Json] | None:
    """Lanes reach an edit at about the same time, and most need the same patch."""
    return value_patch(old.encode({}), new.encode({}), owned.tree())


async def apply(
    job: Job, intent: Write, body: bytes, action: str, repair: bool, force: bool = False
) -> Outcome:
    resource, started = intent.body.type, time.monotonic()
    answer = await job.session.client.apply(
        resource, job.key, body, markers.FIELD_MANAGER, force, _APPLY_PARAMS, _answer_as(job)
    )
    return await _written(job, intent, answer, action, started, repair)


def _answer_as(job: Job) -> str:
    return JSON if job.kind.watches_status or job.kind.target.custom else METADATA


async def _written(
    job: Job, intent: Write, answer: bytes, action: str, started: float, repair: bool = False
) -> Outcome:
    now = time.monotonic()
    metrics.dispatch_seconds[action](now - started)
    if repair:
        truce.after_repair(job, intent)
    elif not job.slot.has_written(intent) and job.entry.changed_at > job.session.opened_at:
        metrics.propagation_delay(now - job.entry.changed_at)
    if intent.body.type.name == CRDS.name:
        job.session.catalog.expect_change(soon=True)
    if pruned.lacks_fields(answer, intent) and (lost := await pruned.report_unknown(job, intent)):
        return lost
    return accept(job, intent, observe(read_live(answer), job.kind.watches_status))


def accept(job: Job, intent: Write, copy: Copy) -> Outcome:
    """Records that the copy is right."""
    slot, entry = job.slot, job.entry
    if job.cache:
        job.cache.offer(copy)
    if slot.fingerprint != copy.fingerprint:
        slot.fingerprint, entry.record_outdated = copy.fingerprint, True
        slot.version = copy.version
    slot.inherited = False
    if not job.superseded:
        slot.labels = job.labels
    slot.written, slot.ran = intent.body, intent.body.runs_once
    return truce.verdict(job, intent)
