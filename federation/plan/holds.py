"""How held removals appear in status, and what approves them."""

from collections.abc import Collection

from msgspec.structs import replace

from federation.api import markers
from federation.api.cluster import ClusterStatus, HeldRemovals
from federation.api.federated import Cause, RemovalHold
from federation.api.shards import ALL_SHARDS, ShardSet
from federation.objects import Metadata
from federation.plan.budget import Removal
from federation.plan.digest import digest
from federation.plan.intents import Intent, Write

UNJUDGED = HeldRemovals(0, "")
"""The member's status had holds when we started, and we have not counted them yet."""

_CAUSES = {
    Cause.RESOURCE_DELETED: "the resource was deleted",
    Cause.NAMESPACE_DELETED: "its namespace was deleted on the host",
    Cause.RESOURCE_EDITED: "its placement was edited",
    Cause.NAMESPACE_PLACEMENT: "its FederatedNamespace leaves the member out",
    Cause.MEMBER_LABELS: "the member's labels no longer match",
    Cause.DRAIN: "the member is drained",
}


def publish(status: ClusterStatus, held: HeldRemovals | None, share: ShardSet) -> ClusterStatus:
    if held is UNJUDGED:
        return status
    if share == ALL_SHARDS:
        return replace(status, held_removals=held, held_by_shard={})
    parts = {shard: part for shard, part in status.held_by_shard.items() if int(shard) not in share}
    if held:
        parts[str(share.first)] = held
    tokens = ",".join(sorted(part.token for part in parts.values()))
    total = HeldRemovals(sum(part.count for part in parts.values()), tokens) if parts else None
    return replace(status, held_removals=total, held_by_shard=parts)


def hold_for(removal: Removal, token: str) -> RemovalHold:
    return RemovalHold(removal.cause, token, removal.data, removal.recreate)


def held_as(hold: RemovalHold, uid: str, namespace: str) -> Removal:
    return Removal(uid, namespace, hold.cause, hold.data, hold.recreate)


def covers(hold: RemovalHold, removal: Removal) -> bool:
    """Whether the hold is for this removal. After a restart, any cause may show as MemberLabels."""
    same_cause = removal.cause in (hold.cause, Cause.MEMBER_LABELS)
    return same_cause and (hold.data, hold.recreate) == (removal.data, removal.recreate)


def outlasts(hold: RemovalHold, intent: Intent, deleting: bool, selected: bool) -> bool:
    """A hold ends when the copy is wanted as it is, or when its deletion becomes an order."""
    if deleting:
        return hold.cause.ordered
    if hold.recreate:
        return not isinstance(intent, Write) or intent.recreate
    return not selected


def held_removals(holds: Collection[RemovalHold]) -> HeldRemovals | None:
    token = digest(*sorted(hold.token.encode() for hold in holds))
    return HeldRemovals(len(holds), token) if holds else None


def approves(metadata: Metadata, token: str) -> bool:
    return token in metadata.annotations.get(markers.APPROVE_REMOVALS, "").split(",")


def describe(hold: RemovalHold, namespace: str, member: str) -> str:
    """Why the copy waits, how to keep it, and how to let it go."""
    where = f"{member} -n {namespace}" if namespace else member
    risk = "it may hold data" if hold.data else "the deletion budget holds it"
    verb = "recreate" if hold.recreate else "delete"
    return (
        f"{reason_for(hold)}, and {risk}; to keep the copy, {how_to_keep(hold.cause, where)}; "
        f"to {verb} it, run `federation approve {where}`"
    )


def reason_for(hold: RemovalHold) -> str:
    return "an immutable field would change" if hold.recreate else _CAUSES[hold.cause]


def how_to_keep(cause: Cause, where: str) -> str:
    """`where` is a command's arguments."""
    if cause.ordered:
        return f"run `federation keep {where}` and then apply the manifests again"
    return "end the drain" if cause is Cause.DRAIN else "undo the change"
