"""Distributing replicas among members, with the same results as KubeFed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from federation.api.scheduling import ClusterPreference, PreferenceSpec
from federation.objects import Key


@dataclass(frozen=True)
class MemberReplicas:
    current: int = 0
    capacity: int | None = None
    """Known only once the member has pods that it cannot schedule."""
    replicas: int = 0
    """What its copy asks for now."""
    frozen: bool = False
    """The member is paused or unreachable, so nothing is written to it."""
    refusing: bool = False
    """Writes to the member are failing, and are being retried."""

    @property
    def effective(self) -> int:
        return _capped(self.replicas, self.capacity)


@dataclass
class _Allocation:
    preference: ClusterPreference
    running: MemberReplicas
    planned: int = 0
    kept: int = 0
    """Replicas granted for already running, and not yet counted against its weighted share."""
    overflow: int = 0


def can_distribute(spec: PreferenceSpec, members: Collection[str]) -> bool:
    """False if the preference covers none of them. Misspelt names must not scale all to zero."""
    covered = not {"*", *members}.isdisjoint(spec.clusters or ["*"])
    return bool(members) and (covered or not spec.total_replicas)


def distribute(
    spec: PreferenceSpec, key: Key, members: Mapping[str, MemberReplicas], elsewhere: int = 0
) -> dict[str, int]:
    """The counts to write next. `elsewhere` replicas run in other members, and cannot be moved.

    If a member cannot be written to, the others make up the difference. A member that refuses
    writes is still given its share, because only another write can show that it has recovered.
    """
    total = max(spec.total_replicas - elsewhere, 0)
    counts = _allocate(spec, key, members, total)
    left = min(total, sum(counts.values()))
    unwritable = {name: each for name, each in members.items() if each.frozen or each.refusing}
    writable = {name: each for name, each in members.items() if name not in unwritable}
    left = max(left - sum(each.effective for each in unwritable.values()), 0)
    if any(counts[name] != each.replicas for name, each in unwritable.items()):
        counts |= _allocate(spec, key, writable, left)
        counts |= {name: each.replicas for name, each in unwritable.items() if each.frozen}

    # Scale a member down only after another member's copy has been scaled up to match.
    left -= sum(min(counts[name], each.effective) for name, each in writable.items())
    for name in sorted(writable):
        kept = max(min(writable[name].effective - counts[name], left), 0)
        counts[name] += kept
        left -= kept
    return counts


def _allocate(
    spec: PreferenceSpec, key: Key, members: Mapping[str, MemberReplicas], total: int
) -> dict[str, int]:
    """A member at capacity also gets replicas that don't fit, so that it keeps trying them."""
    preferences = spec.clusters or {"*": ClusterPreference(weight=1)}
    allocs = {
        name: _Allocation(preference, running)
        for name, running in members.items()
        if (preference := preferences.get(name, preferences.get("*"))) is not None
    }
    order = sorted(allocs, key=lambda n: (-allocs[n].preference.weight, _fnv1(n + "/".join(key))))
    ordered = [allocs[name] for name in order]

    left = total
    for alloc in ordered:
        alloc.planned = _capped(alloc.preference.min_replicas, left, alloc.running.capacity)
        left -= alloc.planned
    for alloc in [] if spec.rebalance else ordered:
        running = alloc.running
        keep = _capped(running.current, alloc.preference.max_replicas, running.capacity)
        alloc.kept = max(0, min(keep - alloc.planned, left))
        alloc.planned += alloc.kept
        left -= alloc.kept
    left = _by_weight(ordered, left)

    counts = dict.fromkeys(members, 0)
    for name, alloc in allocs.items():
        counts[name] = alloc.planned + _capped(alloc.overflow, None if spec.rebalance else left)
    return counts


def _by_weight(active: list[_Allocation], left: int) -> int:
    moved = True
    while moved and left > 0 and (weights := sum(alloc.preference.weight for alloc in active)):
        pool, moved, unfilled = left, False, []
        for alloc in active:
            due = min(-(-pool * alloc.preference.weight // weights), left)
            from_kept = min(due, alloc.kept)
            alloc.kept -= from_kept
            wanted = alloc.planned + due - from_kept
            allowed = _capped(wanted, alloc.preference.max_replicas)
            granted = _capped(allowed, alloc.running.capacity)
            if granted < allowed:
                alloc.overflow = allowed - granted
            if granted == wanted:
                unfilled.append(alloc)
            moved |= from_kept > 0 or granted > alloc.planned
            left -= granted - alloc.planned
            alloc.planned = granted
        active = unfilled
    return left


def _capped(count: int, *limits: int | None) -> int:
    return min([count, *(limit for limit in limits if limit is not None)])


def _fnv1(text: str) -> int:
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value * 0x01000193 & 0xFFFFFFFF) ^ byte
    return value
