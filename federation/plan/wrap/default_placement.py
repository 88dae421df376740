"""Where a new object goes when the user gives no placement. No I/O."""

from collections.abc import Iterable, Sequence

import msgspec

from federation.errors import UserError
from federation.objects import Json
from federation.plan.wrap.bundle import Bundle, Entry
from federation.plan.wrap.policy import EVERYWHERE, GIVE_A_PLACEMENT
from federation.plan.wrap.portable import at, label_of


def placed(bodies: Iterable[Json]) -> list[Json]:
    """Those to inherit from. A FederatedNamespace is only a bound on its contents."""
    return [
        body
        for body in bodies
        if at(body, "spec", "placement")
        and body["kind"] != "FederatedNamespace"
        and not body["metadata"].get("deletionTimestamp")
    ]


def heirs(new: Iterable[Entry]) -> list[Entry]:
    """A FederatedNamespace by itself inherits nothing: a narrow one could remove copies."""
    return [entry for entry in new if entry.body["kind"] != "FederatedNamespace"]


def inherit(new: Sequence[Entry], neighbours: Sequence[Json]) -> list[str]:
    """Places `new` where all `neighbours` are, or everywhere if there is none. Returns notices."""
    placement, notices = msgspec.to_builtins(EVERYWHERE), []
    if neighbours and (needy := heirs(new)):
        first, heir = neighbours[0], needy[0]
        if other := next((n for n in neighbours if _meaning(n) != _meaning(first)), None):
            raise UserError(
                f"{label_of(heir.body)} is new, and {label_of(first)} and {label_of(other)} "
                f"are placed differently; apply it by itself, and {GIVE_A_PLACEMENT}"
            )
        placement = first["spec"]["placement"]
        notices.append(f"new objects get the placement of {label_of(first)}")
    for entry in new:
        entry.body["spec"]["placement"] = placement
    return notices


def place_without_a_host(bundle: Bundle) -> None:
    """The stored placement is unknown, and a Secret that went too far cannot be called back."""
    new = [entry for entry in bundle.entries if entry.unplaced]
    neighbours = placed(entry.body for entry in bundle.entries)
    for entry in () if neighbours else new:
        if entry.body["kind"] == "FederatedSecret":
            raise UserError(f"{entry.where}: a Secret needs a placement; {GIVE_A_PLACEMENT}")
    bundle.notices += inherit(new, neighbours)


def _meaning(body: Json) -> object:
    """The order of names makes no difference, and a list of them beats a selector."""
    placement = body["spec"]["placement"]
    if isinstance(clusters := placement.get("clusters"), list):
        return {str(at(cluster).get("name")) for cluster in clusters}
    return placement
