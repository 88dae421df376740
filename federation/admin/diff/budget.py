"""Predicts which removals in a diff the deletion budget would hold."""

from collections.abc import Sequence
from datetime import UTC, datetime

from federation.admin.host import Host, HostCache
from federation.api.cluster import BudgetStatus, Cluster
from federation.plan.budget import Removal, predict_holds
from federation.plan.copy.contents import is_container
from federation.plan.holds import held_as


async def load_cache(host: Host) -> HostCache:
    cache = await HostCache.whole(host)
    await cache.load()
    return cache


def would_be_held(cache: HostCache, member: Cluster, removals: Sequence[Removal]) -> set[Removal]:
    """Removals are identified by resource uid. The member's other copies and holds count too."""
    going = {removal.uid for removal in removals}
    # A copy that no status lists is still one of the member's.
    held, copies = {}, sum(removal.unrecorded for removal in removals)
    for typed in cache.resources():
        owner = typed.resource.metadata
        if entry := typed.entry(member.metadata.name):
            copies += owner.uid in going or not is_container(typed.target)
            if hold := entry.hold:
                held[owner.uid] = held_as(hold, owner.uid, owner.namespace)
    fresh = [removal for removal in removals if removal.uid not in held]
    status = member.status.deletion_budget or BudgetStatus()
    limits = cache.settings.config.deletion_budget
    refused = predict_holds(status, fresh, held.values(), copies, limits, datetime.now(UTC))
    return refused | set(removals).difference(fresh)
