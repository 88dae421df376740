"""Chooses the placement of a new object when the user gives none."""

from collections.abc import Iterable, Sequence

import msgspec

from federation.errors import UserError
from federation.objects import Json
from federation.plan.wrap.bundle import Bundle, BundleItem
from federation.plan.wrap.policy import EVERYWHERE, GIVE_A_PLACEMENT
from federation.plan.wrap.portable import display_name, map_at


def placed(bodies: Iterable[Json]) -> list[Json]:
    """The resources to inherit a placement from. A FederatedNamespace only limits others."""
    return [
        body
        for body in bodies
        if map_at(body, "spec", "placement")
        and body["kind"] != "FederatedNamespace"
        and not body["metadata"].get("deletionTimestamp")
    ]


def inheriting(new: Iterable[BundleItem]) -> list[BundleItem]:
    """A FederatedNamespace alone inherits nothing: a narrow placement could remove copies."""
    return [item for item in new if item.body["kind"] != "FederatedNamespace"]


def inherit(new: Sequence[BundleItem], neighbours: Sequence[Json]) -> list[str]:
    """Places `new` where all `neighbours` are, or everywhere if there is none. Returns notices."""
    placement, notices = msgspec.to_builtins(EVERYWHERE), []
    if neighbours and (inheritors := inheriting(new)):
        first, item = neighbours[0], inheritors[0]
        for other in neighbours:
            if _normalized_placement(other) != _normalized_placement(first):
                raise UserError(
                    f"{display_name(item.body)} is new, and {display_name(first)} and "
                    f"{display_name(other)} are placed differently; "
                    f"apply it by itself, and {GIVE_A_PLACEMENT}"
                )
        placement = first["spec"]["placement"]
        notices.append(f"new objects get the placement of {display_name(first)}")
    for item in new:
        item.body["spec"]["placement"] = placement
    return notices


def place_without_a_host(bundle: Bundle) -> None:
    """Refuses to default a Secret to all members: a leaked Secret cannot be taken back."""
    new = [item for item in bundle.items if item.unplaced]
    neighbours = placed(item.body for item in bundle.items)
    for item in () if neighbours else new:
        if item.body["kind"] == "FederatedSecret":
            raise UserError(f"{item.where}: a Secret needs a placement; {GIVE_A_PLACEMENT}")
    bundle.notices += inherit(new, neighbours)


def _normalized_placement(body: Json) -> object:
    """Ignores the order of names, and the selector if there is a list of names."""
    placement = body["spec"]["placement"]
    if isinstance(clusters := placement.get("clusters"), list):
        return {str(map_at(cluster).get("name")) for cluster in clusters}
    return placement
