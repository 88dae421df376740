"""The members, and a row for each resource."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from rich.cells import cell_len

from federation.admin.host import HostCache, TypedResource
from federation.admin.host.cache import is_drained, is_paused, not_ready_reason
from federation.admin.resources.wait import result_for
from federation.api.cluster import Cluster
from federation.api.rollout import Phase, RolloutStatus
from federation.cli.output import GAP, Cell, styled
from federation.cli.screen import Block, Table, without_empty
from federation.cli.status.common import HEALTHY, TRANSIENT, alerts_for, state_of, styled_state
from federation.plan.truncate import truncate

_MOST_COLUMNS = 8
_MOST_MEMBERS = 15
_NOTE_BYTES = 70


@dataclass(frozen=True)
class Layout:
    all_namespaces: bool
    wide: bool
    width: int | None
    """The terminal's width. None for a pipe, whose columns must not depend on a terminal."""
    redrawn: bool = False
    """The view must fit one screen: each row is one line, and failing resources come first."""


def overview(cache: HostCache, layout: Layout) -> list[Block]:
    members, resources = cache.members or {}, cache.resources()
    blocks: list[Block] = [*_members(members, layout), []] if members else []
    if layout.redrawn:
        resources.sort(key=lambda typed: result_for(typed, ready=True).done)
    if resources:
        reported = {entry.name for typed in resources for entry in typed.status.clusters}
        blocks.append(_resources(resources, sorted(reported | members.keys()), layout))
    else:
        blocks.append([styled("No federated resource matches.", "dim")])
    return blocks + alerts_for(cache, resources)


def _members(members: dict[str, Cluster], layout: Layout) -> list[Block]:
    rows: list[list[Cell]] = []
    for name, cluster in members.items():
        status, notes = cluster.status, _member_notes(cluster)
        if notes or layout.wide or len(members) <= _MOST_MEMBERS:
            health = styled("Ready", "green") if status.ready else styled("NotReady", "red")
            labels = ",".join(f"{key}={value}" for key, value in cluster.metadata.labels.items())
            labels = labels if layout.wide else truncate(labels, _NOTE_BYTES // 2)
            version = status.kubernetes_version or "-"
            rows.append([name, health, version, labels or "-", styled(notes, "yellow")])
    headers = ["MEMBER", "HEALTH", "VERSION", "LABELS", "NOTES"]
    blocks: list[Block] = [without_empty(headers, rows, not layout.redrawn)] if rows else []
    if hidden := len(members) - len(rows):
        blocks.append([f"{hidden} {'more ' * bool(rows)}members are ready; -o wide lists them."])
    return blocks


def _member_notes(cluster: Cluster) -> str:
    hold = cluster.status.held_removals
    notes = [
        "paused" * is_paused(cluster),
        "drained" * is_drained(cluster),
        f"removals held: {hold.count}" if hold else "",
        "" if cluster.status.ready else not_ready_reason(cluster),
    ]
    return ", ".join(filter(None, notes))


def _resources(resources: list[TypedResource], members: list[str], layout: Layout) -> Table:
    """A column for each member while they fit; otherwise a count, and the exceptions by name."""

    def table(headers: list[str], cells: Callable[[TypedResource], list[Cell]]) -> Table:
        rows: list[list[Cell]] = []
        for typed in resources:
            namespace = (typed.resource.metadata.namespace or "-") * layout.all_namespaces
            ready = typed.status.ready_clusters
            rows.append([namespace, typed.name, ready, *cells(typed), _notes(typed)])
        return without_empty(["NAMESPACE", "NAME", "READY", *headers, "NOTES"], rows)

    if layout.wide or len(members) <= _MOST_COLUMNS:
        matrix = table(members, lambda typed: _cells(typed, members))
        if layout.wide or layout.width is None or _width_before_notes(matrix) <= layout.width:
            return matrix
    return table(["CLUSTERS", "EXCEPTIONS"], _summary)


def _cells(typed: TypedResource, members: list[str]) -> list[Cell]:
    entries = {entry.name: entry for entry in typed.status.clusters}
    replicas = typed.status.schedule.replicas if typed.status.schedule else {}
    return [
        styled_state(state_of(entries[name]), f" x{replicas[name]}" if name in replicas else "")
        if name in entries
        else "-"
        for name in members
    ]


def _summary(typed: TypedResource) -> list[Cell]:
    entries = typed.status.clusters
    odd = {entry.name: state_of(entry) for entry in entries if state_of(entry) not in HEALTHY}
    parts = [
        f"{state} in {count if count > 2 else ', '.join(n for n in odd if odd[n] == state)}"
        for state, count in Counter(odd.values()).most_common()
    ]
    style = "red" if set(odd.values()) - set(TRANSIENT) else "yellow" if odd else "green"
    count = f"{len(entries) - len(odd)}/{len(entries)}"
    return [styled(count, style), styled("; ".join(parts), style) if odd else ""]


def _notes(typed: TypedResource) -> Cell:
    problem, rollout = typed.problem, typed.status.rollout
    notes = [
        "deleting" * typed.resource.deleting,
        "paused" * typed.paused,
        "" if typed.resource.observed else "not yet observed",
        problem.reason if problem else "",
        _rollout_note(rollout) if rollout and rollout.message else "",
    ]
    failed = problem or (rollout and rollout.failed)
    text = ", ".join(filter(None, notes))
    return text and styled(text, "red" if failed else "yellow")


def _rollout_note(rollout: RolloutStatus) -> str:
    if rollout.phase == Phase.COMPLETE and rollout.target != rollout.revision:
        return f"undone, on revision {rollout.target}"
    if rollout.phase in (Phase.PROGRESSING, Phase.COMPLETE):
        return truncate(rollout.message, _NOTE_BYTES)
    return f"revision {rollout.target} {rollout.phase}"


def _width_before_notes(table: Table) -> int:
    columns = zip(table.headers, *table.rows, strict=True)
    return sum(
        max(map(cell_len, set(map(str, column)))) + GAP
        for column in columns
        if column[0] != "NOTES"
    )
