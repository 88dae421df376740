"""What the overview and the details both show."""

from collections.abc import Iterator
from functools import cache

from federation.admin.host import HostCache, TypedResource
from federation.admin.removals.holds import HeldCopy, held_in, remedy_for
from federation.api.federated import Health, MemberStatus, State
from federation.api.rollout import Phase
from federation.cli.output import Cell, styled
from federation.cli.screen import Block
from federation.plan.truncate import short_list

HEALTHY = "ok", Health.READY, Phase.COMPLETE
TRANSIENT = (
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
def styled_state(state: str, suffix: str = "") -> Cell:
    style = "green" if state in HEALTHY else "yellow" if state in TRANSIENT else "red"
    return styled(state + suffix, style)


def alerts_for(cache: HostCache, resources: list[TypedResource]) -> list[Block]:
    alerts = []
    if outage := cache.outage:
        alerts.append(f"The host does not answer, so this may be out of date: {outage}")
    elif cache.controllers == []:
        alerts.append("No controller holds a Lease, so this may be stale: `federation doctor`")
    if cache.unmanaged:
        only = cache.settings.only_namespace
        alerts.append(f"This control plane manages only namespace {only}; use -n {only}.")
    if cache.settings.config.paused:
        alerts.append("The whole federation is paused (spec.paused in the KubeFedConfig).")
    alerts += _holds(cache, resources)
    lines: list[Block] = [[styled(alert, "yellow")] for alert in alerts]
    return [[], *lines] if lines else []


def _holds(cache: HostCache, resources: list[TypedResource]) -> Iterator[str]:
    """A tenant, who may not read the members, sees only the holds of its own resources."""
    here: dict[str, list[HeldCopy]] = {}
    for typed in resources:
        for each in held_in(typed, None):
            here.setdefault(each.entry.name, []).append(each)
    totals = {name: len(held) for name, held in here.items()}
    for name, cluster in (cache.members or {}).items():
        if hold := cluster.status.held_removals:
            totals[name] = hold.count
    for name, count in sorted(totals.items()):
        held = here.get(name, [])
        elsewhere = " and others" if len(held) < count else ""
        among = f" ({short_list([each.owner.name for each in held])}{elsewhere})" if held else ""
        namespaces = {each.owner.resource.metadata.namespace for each in held}
        narrow = len(namespaces) == 1 and all(namespaces) and (elsewhere or cache.members is None)
        remedy = remedy_for(held, f"{name} -n {min(namespaces)}" if narrow else name)
        yield f"Removals held in {name}: {count}{among}."
        yield f"  {remedy[0].upper()}{remedy[1:]}."
