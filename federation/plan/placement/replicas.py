"""Sharing replicas out among members, to the same numbers as KubeFed."""

from collections.abc import Mapping
from dataclasses import dataclass

from federation.api.scheduling import ClusterPreference, PreferenceSpec
from federation.objects import Key


@dataclass(frozen=True)
class Running:
    current: int = 0
    capacity: int | None = None
    """Known only once the member has pods that it cannot schedule."""
    replicas: int = 0
    """What its copy asks for now."""
    frozen: bool = False
    """It is paused or out of reach, so nothing is written to it."""
    refusing: bool = False
    """Writes to it fail, and are tried again."""

    @property
    def effective(self) -> int:
        return _least(self.replicas, self.capacity)


@dataclass
class _Share:
    preference: ClusterPreference
    running: Running
    planned: int = 0
    kept: int = 0
    """Granted because they run already, and not yet set against the member's weight."""
    overflow: int = 0


def distribute(
    spec: PreferenceSpec, key: Key, members: Mapping[str, Running], elsewhere: int = 0
) -> dict[str, int]:
    """The counts to write next. `elsewhere` replicas run in other members, and cannot be moved.

    The others make up for a member that cannot be written to. One that refuses writes is still
    asked for its own share, since only another write will show that it has recovered.
    """
    total = max(spec.total_replicas - elsewhere, 0)
    counts = _share_out(spec, key, members, total)
    left = min(total, sum(counts.values()))
    stuck = {name: each for name, each in members.items() if each.frozen or each.refusing}
    writable = {name: each for name, each in members.items() if name not in stuck}
    left = max(left - sum(each.effective for each in stuck.values()), 0)
    if any(counts[name] != each.replicas for name, each in stuck.items()):
        counts |= _share_out(spec, key, writable, left)
        counts |= {name: each.replicas for name, each in stuck.items() if each.frozen}

    # A member gives up replicas only when another's copy has taken them on.
    left -= sum(min(counts[name], each.effective) for name, each in writable.items())
    for name in sorted(writable):
        kept = max(min(writable[name].effective - counts[name], left), 0)
        counts[name] += kept
        left -= kept
    return counts


def _share_out(
    spec: PreferenceSpec, key: Key, members: Mapping[str, Running], total: int
) -> dict[str, int]:
    """A member that is out of room is also given what it could not take, to keep it trying."""
    preferences = spec.clusters or {"*": ClusterPreference(weight=1)}
    shares = {
        name: _Share(preference, running)
        for name, running in members.items()
        if (preference := preferences.get(name, preferences.get("*"))) is not None
    }
    order = sorted(shares, key=lambda n: (-shares[n].preference.weight, _fnv1(n + "/".join(key))))
    ordered = [shares[name] for name in order]

    left = total
    for share in ordered:
        share.planned = _least(share.preference.min_replicas, left, share.running.capacity)
        left -= share.planned
    for share in [] if spec.rebalance else ordered:
        running = share.running
        keep = _least(running.current, share.preference.max_replicas, running.capacity)
        share.kept = max(0, min(keep - share.planned, left))
        share.planned += share.kept
        left -= share.kept
    left = _by_weight(ordered, left)

    counts = dict.fromkeys(members, 0)
    for name, share in shares.items():
        counts[name] = share.planned + _least(share.overflow, None if spec.rebalance else left)
    return counts


def _by_weight(active: list[_Share], left: int) -> int:
    moved = True
    while moved and left > 0 and (weights := sum(share.preference.weight for share in active)):
        pool, moved, unfilled = left, False, []
        for share in active:
            due = min(-(-pool * share.preference.weight // weights), left)
            prepaid = min(due, share.kept)
            share.kept -= prepaid
            wanted = share.planned + due - prepaid
            allowed = _least(wanted, share.preference.max_replicas)
            granted = _least(allowed, share.running.capacity)
            if granted < allowed:
                share.overflow = allowed - granted
            if granted == wanted:
                unfilled.append(share)
            moved |= prepaid > 0 or granted > share.planned
            left -= granted - share.planned
            share.planned = granted
        active = unfilled
    return left


def _least(count: int, *limits: int | None) -> int:
    return min([count, *(limit for limit in limits if limit is not None)])


def _fnv1(text: str) -> int:
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value * 0x01000193 & 0xFFFFFFFF) ^ byte
    return value
