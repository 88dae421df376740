"""Making a member's object what the intent says, in one request wherever that is safe."""

import contextlib

from federation.api.federated import State
from federation.controllers import metrics
from federation.controllers.sync import pruned, send, truce
from federation.controllers.sync.adopt import take_ownership
from federation.controllers.sync.holds import Holds
from federation.controllers.sync.job import Job
from federation.controllers.sync.remove import can_recreate, delete_to_recreate
from federation.controllers.sync.state import DONE, SOON, Outcome
from federation.kube.client import CREATE_ONLY, METADATA
from federation.kube.errors import ApiError
from federation.objects import CRDS, Object
from federation.plan.copy.managed_fields import contested, has_folded
from federation.plan.copy.observed import (
    Copy,
    LiveObject,
    has_desired_hash,
    has_plain_drift,
    is_intact,
    observe,
    read_live,
    refusal,
)
from federation.plan.intents import Write

_ATTEMPTS = 3
_OCCUPIED = {State.ALREADY_EXISTS, State.MANAGED_LABEL_FALSE, State.OTHER_FEDERATION}
_NOT_YET = Outcome(State.PROPAGATING)
_TYPE_GOING = Outcome(State.TYPE_NOT_SERVED, "its CRD is being deleted in the member", retry=True)


class _Immutable(Exception):
    """The update was refused, and a new copy would be accepted."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy


async def write(job: Job, intent: Write, holds: Holds) -> Outcome:
    catalog = job.session.catalog
    if lack := catalog.lacks(intent.body.type):
        return Outcome(lack.state, lack.message, retry=True)
    if job.cache is None:
        cache = job.session.caches.get(job.kind)
        error = cache.error if cache else None
        return Outcome(State.CACHED_RETRIEVAL_FAILED, str(error)) if error else _NOT_YET
    try:
        return await _from_cache(job, intent) or await _from_live_reads(job, intent)
    except _Immutable as refused:
        return await delete_to_recreate(job, refused.copy, holds)
    except ApiError as error:
        if error.missing_type:
            catalog.expect_change(soon=True)
        elif intent.body.type.custom and error.code in (400, 422, 500):
            catalog.expect_schema_change()
        raise


async def _from_cache(job: Job, intent: Write) -> Outcome | None:
    """None if the cache is not enough to act on."""
    copy, slot = job.cached(), job.slot
    try:
        if copy is None:
            occupied = slot.outcome is not None and slot.outcome.state in _OCCUPIED
            expected = occupied or job.kind in job.session.adopting
            return None if expected else await _create(job, intent)
        if obstacle := _obstacle(job, copy, intent):
            return obstacle
        if copy.fingerprint != slot.fingerprint or copy.edits:
            return await _repair_unread(job, intent, copy)
        if has_desired_hash(copy, intent):
            return send.accept(job, intent, copy)
        if patched := await send.patch(job, intent, copy):
            return patched
        if copy.owned.needs_takeover(intent):
            return None
        # To the server, what we have patched is another manager's.
        return await _update(job, intent, copy, force=bool(copy.owned.patched))
    except ApiError as error:
        if _is_race(error) or _default_in_the_way(error):
            return None
        raise


async def _repair_unread(job: Job, intent: Write, copy: Copy) -> Outcome | None:
    """The preconditions show that the watch told the whole truth. A fight needs a closer look."""
    if not (truce.is_peaceful(job, intent) and has_plain_drift(copy, intent)):
        return None
    outcome = await _update(job, intent, copy, force=True, repair=True)
    # An editor keeps its share of a field to which it gave our own value.
    repaired = job.cached()
    return None if repaired and repaired.edits else outcome


async def _from_live_reads(job: Job, intent: Write) -> Outcome:
    for _ in range(_ATTEMPTS - 1):
        try:
            return await _read_and_write(job, intent)
        except ApiError as error:
            if not _is_race(error):
                raise
    return await _read_and_write(job, intent)


async def _read_and_write(job: Job, intent: Write) -> Outcome:
    job.failure = State.RETRIEVAL_FAILED
    raw = await job.session.client.get(intent.body.type, job.key)
    if raw is None:
        job.session.adopting.discard(job.kind)
        return await _create(job, intent)
    live = read_live(raw)
    copy = observe(live, job.kind.watches_status)
    if obstacle := _obstacle(job, copy, intent):
        return obstacle
    if has_desired_hash(copy, intent):
        if pruned.is_suspect(job) and pruned.lacks_fields(raw, intent):
            # The member's schema may have gained those fields since.
            return await _update(job, intent, copy, force=True)
        if _is_untouched(raw, live, copy, intent):
            return send.accept(job, intent, copy)
    # Whoever changed the copy may have taken its stamp off too.
    drifted = job.slot.has_written(intent) or bool(
        copy.stamp and copy.stamp.hash == intent.stamp.hash
    )
    if drifted and (waiting := truce.before_repairing(job, intent, live)):
        return waiting
    job.failure = State.UPDATE_FAILED
    owned = await take_ownership(job, intent, live)
    outcome = await _update(job, intent, owned, force=True, repair=drifted)
    if copy.stamp is None or copy.stamp.uid != intent.stamp.uid:
        job.session.adopting.add(job.kind)
        metrics.ADOPTIONS.labels(job.member).inc()
        job.announce("AdoptInCluster", "adopted the existing object")
    return outcome


def _is_untouched(raw: bytes, live: LiveObject, copy: Copy, intent: Write) -> bool:
    # A map that has lost its every key to others looks, in our entry, like one that we own whole.
    managers, wanted = live.metadata.managed_fields, intent.document()
    taken = contested(managers, wanted) or has_folded(managers, wanted)
    return not taken and is_intact(copy, raw, intent)


def _obstacle(job: Job, copy: Copy, intent: Write) -> Outcome | None:
    # Without our label an object is not watched, so only a retry will notice a change.
    if hold := refusal(copy, intent):
        return Outcome(hold.state, hold.message, retry=not copy.labelled)
    if copy.terminating and not (copy.finished and _has_run(job, intent)):
        waits_for = ", ".join(copy.finalizers) or "its contents"
        message = f"the object is being deleted and waits for {waits_for}; it will be created again"
        return Outcome(State.CREATION_FAILED, message, retry=not copy.labelled)
    return DONE if copy.terminating else None


async def _create(job: Job, intent: Write) -> Outcome:
    if _has_run(job, intent):
        return DONE
    if _namespace_on_its_way(job):
        return SOON
    repair = job.slot.has_written(intent)
    if repair and await _type_is_going(job, intent):
        job.session.catalog.expect_change()
        return _TYPE_GOING
    if repair and (waiting := truce.before_recreating(job, intent)):
        return waiting
    job.failure = State.CREATION_FAILED
    return await send.apply(
        job, intent, intent.encode(CREATE_ONLY, creating=True), "create", repair
    )


async def _update(
    job: Job, intent: Write, copy: Copy, force: bool, repair: bool = False
) -> Outcome:
    job.failure = State.UPDATE_FAILED
    try:
        return await send.apply(
            job, intent, intent.encode(copy.preconditions), "update", repair, force
        )
    except ApiError as error:
        if intent.recreate and await can_recreate(job, intent, copy, error):
            raise _Immutable(copy) from None
        raise


def _has_run(job: Job, intent: Write) -> bool:
    return bool(intent.body.runs_once) and job.slot.ran == intent.body.runs_once


def _namespace_on_its_way(job: Job) -> bool:
    namespace = job.hub.namespace_entry(job.key[0])
    if namespace is None:
        return False
    slot = namespace.slots.get(job.member)
    writing = slot is not None and isinstance(slot.intent, Write) and slot.outcome is None
    return writing or (namespace.stale and slot is None)


async def _type_is_going(job: Job, intent: Write) -> bool:
    """Older servers let an apply create under a CRD that is being deleted, which then never is."""
    resource = intent.body.type
    if resource.custom:
        # A member need not let us read CRDs.
        with contextlib.suppress(ApiError):
            crd = await job.session.client.read(CRDS, ("", resource.name), Object, METADATA)
            return crd is not None and crd.metadata.deletion_timestamp is not None
    return False


def _is_race(error: ApiError) -> bool:
    """The object is not the one, or not as, we thought."""
    other_uid = error.code == 422 and any(cause.field == "metadata.uid" for cause in error.causes)
    return error.code == 409 or other_uid


def _default_in_the_way(error: ApiError) -> bool:
    """A change of strategy, for which we must first take over what the old one defaulted."""
    return any(cause.field.endswith(".rollingUpdate") for cause in error.causes)
