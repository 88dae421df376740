"""What the overview and the details both show."""

from collections.abc import Iterator
from functools import cache

from federation.admin.host.cache import Scene
from federation.admin.host.resource_cache import Found
from federation.admin.removals.holds import Held, held_in, remedy_for
from federation.api.federated import Health, MemberStatus, State
from federation.api.rollout import Phase
from federation.cli.output import Cell, styled
from federation.cli.screen import Block
from federation.plan.truncate import some_of

FINE = "ok", Health.READY, Phase.COMPLETE
PASSING = (
    State.PROPAGATING,
    State.WAITING_FOR_REMOVAL,
    State.WAITING_FOR_ROLLOUT,
    State.REMOVAL_HELD,
    State.HELD,
    State.PAUSED,
    Health.PROGRESSING,
)


def state_of(entry: MemberStatus) -> str:
    return entry.status or entry.health or "ok"


@cache
def painted(state: str, suffix: str = "") -> Cell:
    style = "green" if state in FINE else "yellow" if state in PASSING else "red"
    return styled(state + suffix, style)


def alerts_for(scene: Scene, resources: list[Found]) -> list[Block]:
    alerts = []
    if outage := scene.feed.outage:
        alerts.append(f"The host does not answer, so this may be out of date: {outage}")
    elif scene.controllers == []:
        alerts.append("No controller holds a Lease, so this may be stale: `federation doctor`")
    if scene.unmanaged:
        only = scene.settings.only_namespace
        alerts.append(f"This control plane manages only namespace {only}; use -n {only}.")
    if scene.settings.config.paused:
        alerts.append("The whole federation is paused (spec.paused in the KubeFedConfig).")
    alerts += _holds(scene, resources)
    lines: list[Block] = [[styled(alert, "yellow")] for alert in alerts]
    return [[], *lines] if lines else []


def _holds(scene: Scene, resources: list[Found]) -> Iterator[str]:
    """A tenant, who may not read the members, is told of those in its own resources."""
    here: dict[str, list[Held]] = {}
    for found in resources:
        for each in held_in(found, None):
            here.setdefault(each.entry.name, []).append(each)
    totals = {name: len(held) for name, held in here.items()}
    for name, cluster in (scene.members or {}).items():
        if hold := cluster.status.held_removals:
            totals[name] = hold.count
    for name, count in sorted(totals.items()):
        held = here.get(name, [])
        elsewhere = " and others" if len(held) < count else ""
        among = f" ({some_of([each.found.name for each in held])}{elsewhere})" if held else ""
        homes = {each.found.resource.metadata.namespace for each in held}
        narrow = len(homes) == 1 and all(homes) and (elsewhere or scene.members is None)
        remedy = remedy_for(held, f"{name} -n {min(homes)}" if narrow else name)
        yield f"Removals held in {name}: {count}{among}."
        yield f"  {remedy[0].upper()}{remedy[1:]}."
