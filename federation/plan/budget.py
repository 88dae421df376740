"""The deletion budget of one member: no single mistake may empty it, or destroy data.

Each replica of the controller adds a tally of its removals to the member's status. The one whose
tally completes the round judges them all, so sharding does not affect the verdict. If a change
exceeds the budget, none of its copies is deleted. A lone replica completes every round by itself.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from federation.api.cluster import BudgetStatus, Spent, Tally
from federation.api.config import DeletionBudget
from federation.api.federated import Cause
from federation.api.shards import ALL_SHARDS, ShardSet

WINDOW = timedelta(minutes=10)
FEW = 5
"""This many copies may go even if they are most of a member's."""

_ORDERED_WINDOW = timedelta(minutes=1)
_MEMBER = "member"
_ORDERED = "ordered"


@dataclass(frozen=True)
class Removal:
    uid: str
    """The copy's."""
    namespace: str
    cause: Cause
    data: bool = False
    recreate: bool = False
    unrecorded: bool = False
    """Status did not list the copy, as after an unjoin, so it may have been held before."""

    @property
    def budget(self) -> str:
        """Edits count per namespace, so that no team spends another's budget."""
        if self.cause.ordered:
            return _ORDERED
        edited = self.cause is Cause.RESOURCE_EDITED and self.namespace
        return f"namespace/{self.namespace}" if edited else _MEMBER

    @property
    def loses_data(self) -> bool:
        """Only deleting the very resource is an order to destroy its data."""
        return self.data and self.cause is not Cause.RESOURCE_DELETED


def is_free(removal: Removal, limits: DeletionBudget) -> bool:
    unlimited = removal.cause.ordered and limits.direct_removals_per_minute is None
    return unlimited and not removal.loses_data


def countable(waiting: Iterable[Removal], held: Collection[Removal]) -> list[Removal]:
    """The removals that go to a round. The others are held without one.

    A removal joins a hold in its own namespace. A deleted namespace's data always waits, and so
    does a copy of which there is no record.
    """
    joining = {(each.namespace, each.budget) for each in held if not _waits_alone(each)}
    return [
        each
        for each in waiting
        if not (_waits_alone(each) or (each.unrecorded and not each.cause.ordered))
        and (each.namespace, each.budget) not in joining
    ]


def tally_of(
    removals: Collection[Removal],
    held: Collection[Removal],
    copies: int,
    share: ShardSet,
    seen: str,
) -> Tally:
    closed = {each.budget for each in removals if each.loses_data}
    closed |= {each.budget for each in held if _closes_its_budget(each)}
    counts = Counter(each.budget for each in removals)
    # Other replicas need to know only about the budgets that they share with us.
    closed &= {_MEMBER, _ORDERED, *counts}
    return Tally(f"{share.bits:x}", seen, copies, dict(counts), sorted(closed))


def submit(
    status: BudgetStatus, tally: Tally, limits: DeletionBudget, now: datetime
) -> BudgetStatus:
    """Adds a tally to the open round, and ends the round if that completes it."""
    # A tally for the same shards is outdated, and one that saw other labels may miss removals.
    others = [t for t in status.tallies if t.seen == tally.seen and not _bits(t) & _bits(tally)]
    tallies = [*others, tally]
    if sum(map(_bits, tallies)) != ALL_SHARDS.bits:
        return replace(status, tallies=tallies)
    spent = [each for each in status.spent if now - datetime.fromisoformat(each.time) < WINDOW]
    granted = _judge(tallies, spent, limits, now)
    if granted:
        spent.append(Spent(now.isoformat(timespec="seconds"), granted))
    return BudgetStatus(status.round + 1, [], sorted(granted), spent)


def predict_holds(
    status: BudgetStatus,
    waiting: Collection[Removal],
    held: Collection[Removal],
    copies: int,
    limits: DeletionBudget,
    now: datetime,
) -> set[Removal]:
    """Which of these removals would be held, were they judged now."""
    waiting = [each for each in waiting if not is_free(each, limits)]
    counted = countable(waiting, held)
    held = [*held, *set(waiting).difference(counted)]
    granted = submit(status, tally_of(counted, held, copies, ALL_SHARDS, ""), limits, now).granted
    return set(waiting) - {each for each in counted if each.budget in granted}


def _judge(
    tallies: list[Tally], history: list[Spent], limits: DeletionBudget, now: datetime
) -> dict[str, int]:
    """How many copies may go, by budget. Each budget's removals go together or not at all."""
    wanted, spent, ordered = Counter[str](), Counter[str](), 0
    for tally in tallies:
        wanted.update(tally.removals)
    for each in history:
        spent.update(each.removals)
        if now - datetime.fromisoformat(each.time) < _ORDERED_WINDOW:
            ordered += each.removals.get(_ORDERED, 0)
    del spent[_ORDERED]
    orders = wanted.pop(_ORDERED, 0)

    granted = {}
    lost = spent.total() + wanted.total()
    before = spent.total() + sum(tally.copies for tally in tallies)
    if lost <= FEW or 2 * lost <= before:
        limit = limits.indirect_removals
        granted = {name: count for name, count in wanted.items() if spent[name] + count <= limit}
    rate = limits.direct_removals_per_minute
    if orders and (rate is None or ordered + orders <= rate):
        granted[_ORDERED] = orders
    closed = {name for tally in tallies for name in tally.closed}
    return {name: count for name, count in granted.items() if name not in closed}


def _waits_alone(removal: Removal) -> bool:
    """Such a hold must not stop the other deletions that were ordered with it."""
    return removal.cause.ordered and removal.loses_data


def _closes_its_budget(held: Removal) -> bool:
    """A hold stops later removals from its budget, unless that could block another team."""
    return held.cause is not Cause.NAMESPACE_PLACEMENT and not _waits_alone(held)


def _bits(tally: Tally) -> int:
    return int(tally.shards, 16)
