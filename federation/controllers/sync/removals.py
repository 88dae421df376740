"""Finds the removals and the holds in one member, for its deletion budget to judge."""

from dataclasses import dataclass

from federation.controllers.sync.hub import Hub
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import Entry, FederatedType, Ref, Slot
from federation.kube.errors import ApiError
from federation.plan.budget import Removal
from federation.plan.copy.contents import is_container
from federation.plan.copy.observed import Copy, is_ours, may_delete
from federation.plan.copy.volumes import STATEFUL_SETS, VOLUME_TYPES
from federation.plan.holds import held_as
from federation.plan.intents import Remove


@dataclass(frozen=True)
class Candidate:
    """A copy that is to be deleted and has not been let go, or that is held."""

    ref: Ref
    entry: Entry
    slot: Slot
    removal: Removal
    wanted: bool
    """False for a hold whose removal is not asked for at the moment, as during a pause."""


def counted_as(ref: Ref, slot: Slot, intent: Remove, uid: str) -> Removal:
    """A StatefulSet that has not been read is taken to own its claims."""
    kind, (namespace, _) = ref
    owns_claims = kind.name == STATEFUL_SETS and slot.takes_claims is not False
    data = kind.name in VOLUME_TYPES or owns_claims
    return Removal(uid, namespace, intent.cause, data, unrecorded=slot.unrecorded)


def needs_a_look(kind: FederatedType, slot: Slot, copy: Copy | None) -> bool:
    """Our watch does not see KubeFed's copies, nor what a StatefulSet does with its claims."""
    if not (slot.pending and isinstance(slot.intent, Remove)):
        return False
    return kind.name == STATEFUL_SETS and slot.takes_claims is None if copy else slot.inherited


def candidate(
    ref: Ref, entry: Entry, slot: Slot, copy: Copy | None, watched: bool, federation: str
) -> Candidate | None:
    """A copy that we cannot see is counted under its resource's uid."""
    metadata, removal = entry.resource.metadata, slot.recreation
    if isinstance(slot.intent, Remove):
        if copy and may_delete(copy, federation, metadata.uid, metadata.generation):
            removal = None if copy.terminating else counted_as(ref, slot, slot.intent, copy.uid)
        elif not copy and slot.listed and not watched:
            removal = counted_as(ref, slot, slot.intent, metadata.uid)
    if removal and removal.uid != slot.may_remove:
        return Candidate(ref, entry, slot, removal, wanted=True)
    if hold := slot.hold:
        held = held_as(hold, metadata.uid, metadata.namespace)
        return Candidate(ref, entry, slot, held, wanted=False)
    return None


def count_copies(session: Session, federation: str, candidates: list[Candidate]) -> int:
    """Namespaces and CRDs count only if they are to go, or they would hide the loss of all else."""
    containers = sum(is_container(each.ref[0].target) for each in candidates)
    caches = (cache for kind, cache in session.caches.items() if not is_container(kind.target))
    copies = (copy for cache in caches for copy in cache)
    return containers + sum(is_ours(copy, federation) and not copy.terminating for copy in copies)


def is_settled(hub: Hub, session: Session, changed_at: float) -> bool:
    """Whether every resource has been decided since a change, and every type of copy is listed.

    Later edits are not waited for, or one busy namespace would hold up every removal.
    """
    types = hub.types.values()
    watched = [
        kind
        for kind in types
        if kind.enabled
        and session.reaches(kind.target, session.namespace)
        and session.served(kind.target)
    ]
    return (
        session.catalog.discovery is not None
        and bool(types)
        and hub.has_planned(changed_at)
        and hub.admissions.idle
        and all(_is_known(kind) for kind in types)
        and all(kind in session.caches and session.caches[kind].answered for kind in watched)
    )


def _is_known(kind: FederatedType) -> bool:
    """Whether the host has listed the type's resources, or will not. A passing fault is neither."""
    error = kind.resources.error
    return kind.resources.listed.is_set() or (
        isinstance(error, ApiError) and error.code in (403, 404)
    )
