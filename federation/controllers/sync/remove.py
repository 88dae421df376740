"""Deleting and releasing copies. No other code deletes one, and `_delete` is the only way here."""

import time

import msgspec
import structlog

from federation.api import markers
from federation.api.federated import Cause, State
from federation.controllers import metrics
from federation.controllers.sync import marks
from federation.controllers.sync.cascade import check_contents
from federation.controllers.sync.holds import Holds
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.job import Job
from federation.controllers.sync.removals import counted_as
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import GONE, SOON, FederatedType, Outcome
from federation.controllers.sync.witness import Witness
from federation.kube.client import METADATA
from federation.kube.errors import ApiError, KubeError
from federation.objects import Json, Object, ResourceType
from federation.plan.budget import Removal
from federation.plan.copy.contents import is_container
from federation.plan.copy.observed import Copy, is_ours, observe, read_live, release_patch
from federation.plan.copy.recreate import may_recreate
from federation.plan.copy.volumes import STATEFUL_SETS, StatefulSet
from federation.plan.intents import Release, Remove, Write
from federation.plan.names import is_namespace, is_reserved, resource_key

log = structlog.get_logger()

# A server abandons a request whose client has left, but a proxy in between may deliver it late.
_LOST_CREATE_SECONDS = 10
_AHEAD = (
    "the copy is from a later generation than the resource, as after restoring the host; "
    "reapply the newest manifest, or select this cluster again before deselecting it"
)


async def remove(job: Job, intent: Remove | Release, holds: Holds, witness: Witness) -> Outcome:
    if not job.session.reaches(job.kind.target, job.key[0]):
        return GONE
    # Our own delete comes back through the watch, and needs no second look.
    if job.slot.gone and job.cache and not job.cached():
        return GONE
    try:
        if copy := job.cached():
            try:
                return await _remove(job, intent, copy, holds, witness)
            except ApiError as error:
                if error.code != 409:
                    raise
        copy = await _read(job)
        return await _remove(job, intent, copy, holds, witness) if copy else _absent(job)
    except KubeError:
        # A member that will not answer is waited for only if it may hold a copy.
        if job.slot.on_record:
            raise
        return GONE


def _absent(job: Job) -> Outcome:
    """A 404 proves nothing while a create may be on its way. If it lands, the watch says so."""
    slot, now = job.slot, time.monotonic()
    if not slot.lost_create:
        return GONE
    slot.waiting_since = slot.waiting_since or now
    left = slot.waiting_since + _LOST_CREATE_SECONDS - now
    message = "a create went unanswered; waiting a moment in case it lands"
    return Outcome(State.WAITING_FOR_REMOVAL, message, recheck_in=left) if left > 0 else GONE


async def _read(job: Job) -> Copy | None:
    job.failure = State.RETRIEVAL_FAILED
    session, target = job.session, job.kind.target
    if resource := session.served(target):
        try:
            return await _read_at(job, resource)
        except ApiError as error:
            if not error.missing_type:
                raise
    # After a 404, what we know is wrong however recent it is.
    discovery = await (session.catalog.refresh() if resource else session.catalog.recent())
    if resource := session.served(target):
        return await _read_at(job, resource)
    if target.group in discovery.broken:
        raise KubeError(f"the API for {target.group} is down")
    return None


async def _read_at(job: Job, type_: ResourceType) -> Copy | None:
    try:
        raw = await job.session.client.request("GET", type_.path(*job.key), accept=METADATA)
    except ApiError as error:
        if error.code == 404 and not error.missing_type:
            return None
        raise
    return observe(read_live(raw))


async def _remove(
    job: Job, intent: Remove | Release, copy: Copy, holds: Holds, witness: Witness
) -> Outcome:
    if marks.left_by_kubefed(job, copy):
        copy = await marks.claim(job, copy)
    if copy.stamp is None or not is_ours(copy, job.hub.federation):
        return GONE
    job.slot.on_record = True
    if copy.stamp.uid != job.entry.resource.metadata.uid:
        job.failure = State.LABEL_REMOVAL_FAILED
        return GONE if await release_stray(job.hub, job.session, job.kind, copy) else SOON
    job.slot.lost_create = False
    if isinstance(intent, Release):
        return await _let_go(job, copy, "it is to be left running")
    # Also if it is terminating, as it then waits for this very FederatedNamespace.
    if is_namespace(job.kind.target) and await witness.is_hosts_own(copy):
        return await _let_go(job, copy, "the namespace is the host's own")
    if copy.terminating:
        return _finalizing(job, copy.finalizers)
    if not job.may_delete(copy):
        if intent.cause.ordered:
            return await _let_go(job, copy, "it is from a later generation")
        return Outcome(State.REMOVAL_HELD, _AHEAD)
    if job.kind.name == STATEFUL_SETS:
        await _read_claim_policy(job)
    removal = counted_as((job.kind, job.entry.resource.key), job.slot, intent, copy.uid)
    if held := holds.permit(job, removal):
        return await marks.reveal(job, copy) if marks.is_hidden(job, copy) else held
    if is_container(job.kind.target):
        match await check_contents(job):
            case str(reason):
                return await _let_go(job, copy, reason)
            case Outcome() as waiting:
                return waiting
    if not intent.cause.ordered and not await witness.confirms(job):
        return SOON
    return SOON if job.superseded else await _delete(job, copy, intent.options)


async def _read_claim_policy(job: Job) -> None:
    """The member's copy decides, since an override or a webhook may have changed the template."""
    resource = job.session.address(job.kind.target)
    live = await job.session.client.read(resource, job.key, StatefulSet)
    takes_claims = live is not None and live.takes_claims
    if takes_claims and job.slot.takes_claims is False:
        job.slot.may_remove = ""
    job.slot.takes_claims = takes_claims


async def _delete(job: Job, copy: Copy, options: Json) -> Outcome:
    job.failure = State.DELETION_FAILED
    if not job.may_delete(copy):
        raise AssertionError("asked to delete what is not ours")
    if not options.get("preconditions", {}).items() <= copy.preconditions.items():
        raise KubeError(f"the preconditions in {markers.DELETE_OPTION} do not hold; remove them")
    started = time.monotonic()
    answer = await job.session.client.delete(
        job.session.address(job.kind.target),
        job.key,
        {**options, "preconditions": copy.preconditions},
    )
    metrics.dispatch_seconds["delete"](time.monotonic() - started)
    if answer is None:
        # The 404 may have been for the version, not the object.
        _forget(job.session, job.kind, copy)
        return SOON
    metrics.DELETIONS.labels(job.member).inc()
    if job.entry.resource.deleting:
        log.info("deleted the copy", cluster=job.member, type=job.kind.name, key=job.key)
    else:
        job.announce("DeleteInCluster", "deleted the copy")
    left = msgspec.json.decode(answer, type=Object).metadata
    if left.deletion_timestamp:
        return _finalizing(job, tuple(left.finalizers))
    _forget(job.session, job.kind, copy)
    return GONE


def _finalizing(job: Job, finalizers: tuple[str, ...]) -> Outcome:
    message = "the copy is being deleted"
    if finalizers:
        message += f" and waits for {', '.join(finalizers)}; see that finalizer's controller"
    return Outcome(State.WAITING_FOR_REMOVAL, message, retry=job.cache is None)


async def can_recreate(job: Job, intent: Write, copy: Copy, refused: ApiError) -> bool:
    """After a refused update, whether a new copy is allowed and would be accepted in its place."""
    if not may_recreate(intent, job.entry.resource.metadata, copy, refused.code, refused.message):
        return False
    try:
        body = intent.encode({}, creating=True)
        await job.session.client.create(intent.body.type, job.key[0], body, {"dryRun": "All"})
    except ApiError as error:
        # The name is checked last, so a conflict means that all else is in order.
        return error.reason == "AlreadyExists"
    return False


async def delete_to_recreate(job: Job, copy: Copy, holds: Holds) -> Outcome:
    slot, decision = job.slot, job.entry.decision
    if job.superseded or decision is None:
        return SOON
    relabelled = slot.labels != job.labels
    if relabelled or not decision.rolling_back:
        cause = Cause.MEMBER_LABELS if relabelled else Cause.RESOURCE_EDITED
        slot.recreation = Removal(copy.uid, job.entry.resource.key[0], cause, recreate=True)
        if held := holds.permit(job, slot.recreation):
            return held
    # A StatefulSet may own its volume claims. The new one adopts them, and the pods.
    policy = "Orphan" if job.kind.name == STATEFUL_SETS else "Background"
    try:
        await _delete(job, copy, {"propagationPolicy": policy})
    except ApiError as error:
        if error.code == 409:
            return SOON
        raise
    job.announce("RecreateInCluster", "is recreating the copy for an immutable field")
    slot.written, slot.ran, slot.recreation = None, "", None
    return SOON


async def release_stray(hub: Hub, session: Session, kind: FederatedType, copy: Copy) -> bool:
    """Releases a copy of ours whose resource is no more. Returns False if that is not yet known."""
    if copy.stamp is None or not is_ours(copy, hub.federation):
        return True
    if is_namespace(kind.target) and is_reserved(copy.key[1], hub.settings.system_namespace):
        return True
    if not kind.resources.listed.is_set():
        return False
    key = resource_key(copy.key, kind.target)
    resource = await hub.host.read(kind.federated, key, Object, METADATA)
    if resource and resource.metadata.uid == copy.stamp.uid:
        return False
    await _release(session, kind, copy)
    log.info("released a stray copy", cluster=session.member.name, type=kind.name, key=copy.key)
    return True


async def _let_go(job: Job, copy: Copy, reason: str) -> Outcome:
    job.failure = State.LABEL_REMOVAL_FAILED
    if job.superseded:
        return SOON
    await _release(job.session, job.kind, copy)
    job.announce("RemoveManagedLabelFromInCluster", f"released the copy ({reason})")
    return GONE


async def _release(session: Session, kind: FederatedType, copy: Copy) -> None:
    try:
        await session.client.patch(
            session.address(kind.target), copy.key, release_patch(copy), accept=METADATA
        )
        metrics.RELEASES.labels(session.member.name).inc()
    except ApiError as error:
        if error.code != 404 or error.missing_type:
            raise
    _forget(session, kind, copy)


def _forget(session: Session, kind: FederatedType, copy: Copy) -> None:
    if cache := session.caches.get(kind):
        cache.forget(copy)
