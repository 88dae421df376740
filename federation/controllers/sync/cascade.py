"""The complete check that a Namespace or CRD is empty, without which it is not deleted."""

import asyncio
import time

from federation.api.federated import State
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import FederatedType, Outcome
from federation.kube.client import METADATA, METADATA_LIST
from federation.kube.discovery import ServedType
from federation.kube.errors import ApiError
from federation.objects import NAMESPACES, Object, ResourceType
from federation.plan.copy.contents import Content, judge
from federation.plan.copy.observed import Copy, LiveObject, is_ours, may_delete, observe
from federation.plan.intents import Remove
from federation.plan.names import is_namespace, resource_key

_AT_ONCE = 4
_RECHECK_SECONDS = 0.25, 5
# The garbage collector and the kubelet get this long to finish what our deletes began.
_DEPENDANTS_SECONDS = 300
# One `kubectl delete` may reach a container just before the copies in it.
_ONE_COMMAND_SECONDS = 1
# Records of other objects: they expire by themselves, or are not stored at all.
_NOT_CONTENT = {"events", "events.events.k8s.io", "pods.metrics.k8s.io"}


async def check_contents(job: Job) -> Outcome | str | None:
    """None if it is empty; an outcome while it is emptying; otherwise why it must stay."""
    namespace = job.key[1] if is_namespace(job.kind.target) else ""
    if leaving := _leaving_by_cache(job, namespace):
        job.slot.waiting_since = time.monotonic()
        return _waiting(job, leaving)
    try:
        contents = await _list_contents(job, namespace)
    except ApiError as error:
        return f"its contents could not be listed: {error.reason or error.code}"
    except LookupError as error:
        return str(error)
    verdict = judge(contents)
    if verdict.stays:
        if verdict.stays.stamped and time.monotonic() - job.entry.planned_at < _ONE_COMMAND_SECONDS:
            return _waiting(job, verdict.stays.type)
        return f"it holds {verdict.stays.type}/{verdict.stays.name}"
    if verdict.leaving is None:
        return None
    name = f"{verdict.leaving.type}/{verdict.leaving.name}"
    if verdict.leaving.going or not job.slot.waiting_since:
        job.slot.waiting_since = time.monotonic()
    if time.monotonic() - job.slot.waiting_since > _DEPENDANTS_SECONDS:
        return f"it still holds {name}"
    return _waiting(job, verdict.leaving.type)


def _waiting(job: Job, what: str) -> Outcome:
    shortest, longest = _RECHECK_SECONDS
    pause = min(max((time.monotonic() - job.entry.planned_at) / 4, shortest), longest)
    return Outcome(State.WAITING_FOR_REMOVAL, f"waiting for its {what} to go", recheck_in=pause)


def _leaving_by_cache(job: Job, namespace: str) -> str | None:
    """Spares the lists while we can see for ourselves that copies have yet to go."""
    for kind, cache in job.session.caches.items():
        if not namespace and kind.name != job.key[1]:
            continue
        copies = cache.within(namespace).values() if namespace else cache
        if any(_is_going(job, kind, copy) for copy in copies):
            return kind.name
    return None


async def _list_contents(job: Job, namespace: str) -> list[Content]:
    """Raises LookupError if some of the contents cannot be seen."""
    discovery = await job.session.catalog.refresh()
    if namespace:
        if discovery.broken:
            raise LookupError(f"the API for {min(discovery.broken)} is down")
        types = [served for served in discovery.types.values() if _can_hold(served)]
        owner_kinds = {served.type.kind for served in types}
    elif served := discovery.types.get(job.key[1]):
        types = [served]
        owner_kinds = {served.type.kind, *(kind.target.kind for kind in job.hub.types.values())}
    else:
        raise LookupError("its instances are not served, so they cannot be listed")

    turns = asyncio.Semaphore(_AT_ONCE)

    async def items(type_: ResourceType) -> list[LiveObject]:
        async with turns:
            return await job.session.client.list_all(
                type_, LiveObject, namespace, accept=METADATA_LIST
            )

    lists = await asyncio.gather(*(items(s.type) for s in types), return_exceptions=True)
    host_going = bool(namespace) and await _host_namespace_going(job, namespace)
    contents = []
    for served, found in zip(types, lists, strict=True):
        if isinstance(found, BaseException):
            raise found
        contents += [_content(job, served.type, live, owner_kinds, host_going) for live in found]
    return contents


def _can_hold(served: ServedType) -> bool:
    resource = served.type
    return resource.namespaced and "list" in served.verbs and resource.name not in _NOT_CONTENT


async def _host_namespace_going(job: Job, name: str) -> bool:
    """Then every federated resource in it is about to be deleted, in no particular order."""
    namespace = await job.hub.host.read(NAMESPACES, ("", name), Object, METADATA)
    return namespace is not None and namespace.metadata.deletion_timestamp is not None


def _content(
    job: Job, type_: ResourceType, live: LiveObject, owner_kinds: set[str], host_going: bool
) -> Content:
    copy, owners = observe(live), live.metadata.owner_references
    kind = job.hub.types.get(type_.name)
    return Content(
        type_.name,
        copy.key[1],
        going=kind is not None and _is_going(job, kind, copy, host_going),
        managed=copy.labelled,
        stamped=copy.stamp is not None,
        dependant=bool(owners) and all(owner.kind in owner_kinds for owner in owners),
    )


def _is_going(job: Job, kind: FederatedType, copy: Copy, host_going: bool = False) -> bool:
    """Or may be: an entry whose decision is pending is waited for until it is made."""
    entry = kind.entries.get(resource_key(copy.key, kind.target))
    if not is_ours(copy, job.hub.federation):
        return False
    if entry is None:
        # Its deletion may have ended since it was listed. A stray would still be in the cache.
        cache = job.session.caches.get(kind)
        return cache is not None and cache.synced and cache.get(copy.key) is None
    metadata = entry.resource.metadata
    if not may_delete(copy, job.hub.federation, metadata.uid, metadata.generation):
        return False
    if entry.stale or entry.decision is None or (host_going and not entry.resource.deleting):
        return True
    return isinstance(entry.decision.intent_for(job.member), Remove)
