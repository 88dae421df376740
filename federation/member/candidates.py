"""Finds the removals and the holds in one member, for its deletion budget to judge."""

from dataclasses import dataclass

from federation.member.cache import MemberCache
from federation.member.state import CopyState
from federation.member.store import CopyStore
from federation.plan.budget import Removal
from federation.plan.copy.actions import DeleteCopy, counted_as, final_removal
from federation.plan.copy.contents import CONTAINER_TYPES
from federation.plan.copy.observed import is_ours
from federation.plan.copy.volumes import STATEFUL_SETS
from federation.plan.holds import held_as
from federation.plan.intents import Remove


@dataclass(frozen=True)
class Candidate:
    """A copy that is to be deleted and has not been allowed to go, or that is held."""

    state: CopyState
    removal: Removal
    wanted: bool
    """False for a hold whose removal is not asked for at the moment, as during a pause."""

    @property
    def unjudged(self) -> bool:
        progress = self.state.removal
        return self.wanted and not progress.hold and progress.allowed != self.removal.uid


def needs_read(store: CopyStore, state: CopyState) -> bool:
    """Our watch shows neither KubeFed's copies, nor what a StatefulSet does with its claims."""
    id_ = state.assignment.id
    if not (state.pending and isinstance(state.intent, Remove) and store.is_synced(id_.type)):
        return False
    if store.cached(id_):
        return id_.type == STATEFUL_SETS and state.removal.takes_claims is None
    return state.inherited


def candidate(store: CopyStore, state: CopyState) -> Candidate | None:
    """A copy that we cannot see is counted under its owner's uid."""
    id_, owner, progress = state.assignment.id, state.assignment.owner.metadata, state.removal
    copy, removal = store.cached(id_), progress.recreation
    unseen = state.expected and not state.gone and not store.is_synced(id_.type)
    if isinstance(state.intent, Remove) and (copy or unseen):
        inputs, uid = store.removal_input(state), copy.uid if copy else owner.uid
        if isinstance(delete := final_removal(state.intent, copy, inputs), DeleteCopy):
            removal = counted_as(delete, uid, inputs, progress.takes_claims, state.unrecorded)
    if removal and removal.uid != progress.allowed:
        return Candidate(state, removal, wanted=True)
    if progress.hold:
        return Candidate(state, held_as(progress.hold, owner.uid, owner.namespace), wanted=False)
    return None


def held_among(candidates: list[Candidate]) -> list[Removal]:
    """Each has the cause that it was held for, which a restarted controller cannot work out."""
    return [
        held_as(hold, each.removal.uid, each.removal.namespace)
        for each in candidates
        if (hold := each.state.removal.hold)
    ]


def count_copies(cache: MemberCache, federation: str, candidates: list[Candidate]) -> int:
    """Namespaces and CRDs count only if they are to go, or they would hide the loss of all else."""
    containers = sum(each.state.assignment.id.type in CONTAINER_TYPES for each in candidates)
    informers = (each for name, each in cache.informers.items() if name not in CONTAINER_TYPES)
    copies = (copy for informer in informers for copy in informer)
    return containers + sum(is_ours(copy, federation) and not copy.terminating for copy in copies)
