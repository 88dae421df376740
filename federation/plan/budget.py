"""The deletion budget of one member: one slip must not empty a cluster."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from federation.api.cluster import HeldRemovals
from federation.api.config import DeletionBudget
from federation.api.federated import ClusterEntry, State
from federation.plan.decision import UNKNOWN_PLACEMENT, Decision
from federation.plan.digest import digest
from federation.plan.intents import Remove

_TOO_MUCH = "too much would go at once"
"""Stored in status, where it marks the budget's holds, so it never changes."""
INHERITED = "kubefed"
"""Stands for a placement that KubeFed acted on."""

VOLUME_TYPES = {"persistentvolumeclaims", "persistentvolumes"}

# Edits this close together, as from one `kubectl apply`, are one change.
_ONE_CHANGE_SECONDS = 5


@dataclass(frozen=True)
class Removal:
    uid: str
    """The copy's."""
    direct: bool
    volume: bool = False


def is_direct(decision: Decision, member: str, selected_by: str) -> bool:
    """Whether the resource's own deletion or edit asks for this removal.

    `selected_by` is the digest of the placement that last selected the member, if we know it.
    """
    if isinstance(decision.otherwise, Remove) and decision.otherwise.ordered:
        return True
    edited = selected_by not in ("", UNKNOWN_PLACEMENT, INHERITED, decision.placement_digest)
    return edited and member not in decision.placed


class _Allowance:
    def __init__(self, limit: int | None, seconds: float) -> None:
        self._limit = limit
        self._seconds = seconds
        self._spent: deque[float] = deque()

    def spend(self, count: int, now: float) -> bool:
        if self._limit is None:
            return True
        while self._spent and self._spent[0] <= now - self._seconds:
            self._spent.popleft()
        if len(self._spent) + count > self._limit:
            return False
        self._spent.extend([now] * count)
        return True


class Budget:
    def __init__(self, limits: DeletionBudget, held: HeldRemovals | None) -> None:
        self.held = held
        """Once there is a hold it lasts, however the set shrinks, until approved or undone."""
        self._indirect = _Allowance(limits.indirect_removals, _ONE_CHANGE_SECONDS)
        self._direct = _Allowance(limits.direct_removals_per_minute, 60)

    def judge(self, removals: Sequence[Removal], approval: str, now: float) -> set[str]:
        """Given all that waits to be removed, returns the uids that may go."""
        held: list[Removal] = []
        for direct, allowance in (True, self._direct), (False, self._indirect):
            group = [removal for removal in removals if removal.direct == direct]
            loses_data = not direct and any(removal.volume for removal in group)
            if self.held or loses_data or not allowance.spend(len(group), now):
                held += group
        token = digest(*sorted(removal.uid.encode() for removal in held))
        if token in approval.split(","):
            held = []
        self.held = HeldRemovals(len(held), token) if held else None
        return {removal.uid for removal in removals} - {removal.uid for removal in held}


def hold_message(member: str) -> str:
    return f"{_TOO_MUCH}; undo the change, or review it with `federation approve {member}`"


def held_by_budget(entry: ClusterEntry | None) -> bool:
    """RemovalHeld has other causes too, which no approval lifts."""
    if entry is None:
        return False
    return entry.status == State.REMOVAL_HELD and entry.message.startswith(_TOO_MUCH)
