"""What the overview and the details both show."""

from functools import cache

from federation.admin.feed import Found
from federation.admin.scene import Scene
from federation.api.federated import ClusterEntry, Health, State
from federation.api.rollout import Phase
from federation.cli.output import Cell, styled
from federation.cli.screen import Block
from federation.plan.budget import held_by_budget
from federation.plan.words import some_of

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


def state_of(entry: ClusterEntry) -> str:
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
    for name, cluster in (scene.members or {}).items():
        if hold := cluster.status.held_removals:
            here = [found.name for found in resources if held_by_budget(found.entry(name))]
            elsewhere = " and others" if len(here) < hold.count else ""
            among = f" ({some_of(here)}{elsewhere})" if here else ""
            alerts.append(f"Removals held in {name}: {hold.count}{among}.")
            alerts.append(f"  Undo the change, or review them with `federation approve {name}`.")
    lines: list[Block] = [[styled(alert, "yellow")] for alert in alerts]
    return [[], *lines] if lines else []
