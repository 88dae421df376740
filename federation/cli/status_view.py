"""How `federation status` reads: lines and tables, or one JSON document."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import msgspec
from rich.cells import cell_len

from federation.admin.approve import held_by_budget
from federation.admin.feed import Found
from federation.admin.scene import Scene, ailment, is_drained, is_paused
from federation.admin.wait import standing_of
from federation.api.cluster import Cluster
from federation.api.federated import ClusterEntry, Condition, Health, State
from federation.api.rollout import Phase, RolloutStatus
from federation.cli.output import Cell, styled
from federation.cli.screen import GAP, Block, Table, without_empty
from federation.objects import Json
from federation.plan.explain import Verdict, explain
from federation.plan.status import PAUSED, PROPAGATION
from federation.plan.words import cut, some_of

_MOST_COLUMNS = 8
_MOST_MEMBERS = 15
_NOTE_BYTES = 70
_FINE = "ok", Health.READY, Phase.COMPLETE
_PASSING = (
    State.PROPAGATING,
    State.WAITING_FOR_REMOVAL,
    State.WAITING_FOR_ROLLOUT,
    State.REMOVAL_HELD,
    State.HELD,
    State.PAUSED,
    Health.PROGRESSING,
)


@dataclass(frozen=True)
class Layout:
    all_namespaces: bool
    wide: bool
    width: int | None
    """Of the terminal. A pipe has none, so that its columns depend on the fleet alone."""
    troubled_first: bool = False


def overview(scene: Scene, layout: Layout) -> list[Block]:
    members, resources = scene.members or {}, scene.feed.resources()
    blocks: list[Block] = [*_members(members, layout), []] if members else []
    if layout.troubled_first:
        resources.sort(key=lambda found: standing_of(found, ready=True).done)
    if resources:
        reported = {entry.name for found in resources for entry in found.status.clusters}
        blocks.append(_resources(resources, sorted(reported | members.keys()), layout))
    else:
        blocks.append([styled("No federated resource matches.", "dim")])
    return blocks + _alerts(scene, resources)


def details(scene: Scene) -> list[Block]:
    resources = scene.feed.resources()
    blocks = [block for found in resources for block in ([], *_detail(scene, found))]
    return blocks[1:] + _alerts(scene, resources)


def document(scene: Scene, explained: bool) -> Json:
    def member(cluster: Cluster) -> Json:
        hold = cluster.status.held_removals
        return {
            "name": cluster.metadata.name,
            "ready": cluster.status.ready,
            "message": "" if cluster.status.ready else ailment(cluster),
            "kubernetesVersion": cluster.status.kubernetes_version,
            "labels": cluster.metadata.labels,
            "paused": is_paused(cluster),
            "drained": is_drained(cluster),
            "heldRemovals": hold.count if hold else 0,
        }

    def resource(found: Found) -> Json:
        metadata = found.resource.metadata
        return {
            "kind": found.config.spec.federated_type.kind,
            "namespace": metadata.namespace,
            "name": metadata.name,
            "generation": metadata.generation,
            "propagated": standing_of(found, ready=False).done,
            "deleting": found.resource.deleting,
            "paused": _is_paused(found),
            "status": msgspec.to_builtins(found.status),
            **({"placement": msgspec.to_builtins(_verdicts(scene, found))} if explained else {}),
        }

    members, controllers = scene.members, scene.controllers
    return {
        "controllers": None if controllers is None else len(controllers),
        "paused": scene.settings.config.paused,
        "members": None if members is None else [member(each) for each in members.values()],
        "resources": [resource(found) for found in scene.feed.resources()],
    }


def _members(members: dict[str, Cluster], layout: Layout) -> list[Block]:
    rows: list[list[Cell]] = []
    for name, cluster in members.items():
        status, notes = cluster.status, _member_notes(cluster)
        if notes or layout.wide or len(members) <= _MOST_MEMBERS:
            health = styled("Ready", "green") if status.ready else styled("NotReady", "red")
            labels = ",".join(f"{key}={value}" for key, value in cluster.metadata.labels.items())
            labels = labels if layout.wide else cut(labels, _NOTE_BYTES // 2)
            version = status.kubernetes_version or "-"
            rows.append([name, health, version, labels or "-", styled(notes, "yellow")])
    headers = ["MEMBER", "HEALTH", "VERSION", "LABELS", "NOTES"]
    blocks: list[Block] = [without_empty(headers, rows, prose=True)] if rows else []
    if hidden := len(members) - len(rows):
        blocks.append([f"{hidden} {'more ' * bool(rows)}members are ready; -o wide lists them."])
    return blocks


def _member_notes(cluster: Cluster) -> str:
    hold = cluster.status.held_removals
    notes = [
        "paused" * is_paused(cluster),
        "drained" * is_drained(cluster),
        f"removals held: {hold.count}" if hold else "",
        "" if cluster.status.ready else ailment(cluster),
    ]
    return ", ".join(filter(None, notes))


def _resources(resources: list[Found], members: list[str], layout: Layout) -> Table:
    """A column for each member while they fit; otherwise a count, and the exceptions by name."""

    def table(headers: list[str], cells: list[list[Cell]]) -> Table:
        rows: list[list[Cell]] = [
            [
                (found.resource.metadata.namespace or "-") * layout.all_namespaces,
                found.name,
                found.status.ready_clusters,
                *middle,
                _notes(found),
            ]
            for found, middle in zip(resources, cells, strict=True)
        ]
        return without_empty(["NAMESPACE", "NAME", "READY", *headers, "NOTES"], rows)

    if layout.wide or len(members) <= _MOST_COLUMNS:
        matrix = table(members, [_cells(found, members) for found in resources])
        if layout.wide or layout.width is None or _width_before_notes(matrix) <= layout.width:
            return matrix
    return table(["CLUSTERS", "EXCEPTIONS"], [_summary(found) for found in resources])


def _cells(found: Found, members: list[str]) -> list[Cell]:
    entries = {entry.name: entry for entry in found.status.clusters}
    replicas = found.status.schedule.replicas if found.status.schedule else {}
    return [
        _painted(_state(entries[name]), f" x{replicas[name]}" if name in replicas else "")
        if name in entries
        else "-"
        for name in members
    ]


def _summary(found: Found) -> list[Cell]:
    entries = found.status.clusters
    odd = {entry.name: _state(entry) for entry in entries if _state(entry) not in _FINE}
    parts = [
        f"{state} in {count if count > 2 else ', '.join(n for n in odd if odd[n] == state)}"
        for state, count in Counter(odd.values()).most_common()
    ]
    style = "red" if set(odd.values()) - set(_PASSING) else "yellow" if odd else "green"
    count = f"{len(entries) - len(odd)}/{len(entries)}"
    return [styled(count, style), styled("; ".join(parts), style) if odd else ""]


def _notes(found: Found) -> Cell:
    problem, rollout = found.problem, found.status.rollout
    notes = [
        "deleting" * found.resource.deleting,
        "paused" * _is_paused(found),
        "" if found.resource.observed else "not yet observed",
        problem.reason if problem else "",
        _rollout_note(rollout) if rollout and rollout.message else "",
    ]
    failed = problem or (rollout and rollout.failed)
    text = ", ".join(filter(None, notes))
    return text and styled(text, "red" if failed else "yellow")


def _rollout_note(rollout: RolloutStatus) -> str:
    if rollout.phase == Phase.PROGRESSING:
        return cut(rollout.message, _NOTE_BYTES)
    if rollout.phase == Phase.COMPLETE:
        return f"undone, on revision {rollout.target}"
    return f"revision {rollout.target} {rollout.phase}"


def _detail(scene: Scene, found: Found) -> list[Block]:
    metadata, status = found.resource.metadata, found.status
    lag = "" if found.resource.observed else f", observed {status.observed_generation}"
    facts: dict[str, list[Cell]] = {
        "Generation": [f"{metadata.generation}{lag}"],
        "Deleting": [f"since {metadata.deletion_timestamp}"] * found.resource.deleting,
    }
    for condition in status.conditions:
        if condition.type in (PROPAGATION, "Ready", "Stalled"):
            facts[condition.type] = _condition(condition)
    if status.ready_clusters:
        facts.setdefault("Ready", []).append(f" ({status.ready_clusters} members)")
    facts["Paused"] = [styled(_pause(scene, found), "yellow")] * _is_paused(found)
    if rollout := status.rollout:
        stable = f", stable {rollout.stable}" if 0 != rollout.stable != rollout.target else ""
        text = f", revision {rollout.target}{stable}{': ' * bool(rollout.message)}{rollout.message}"
        facts["Rollout"] = [_painted(rollout.phase), text]
    title = f"{found.config.spec.federated_type.kind} {'/'.join(filter(None, found.resource.key))}"
    return [
        [styled(title, "bold")],
        *([f"  {name + ':':<13}", *parts] for name, parts in facts.items() if parts),
        [],
        _placement(scene, found),
    ]


def _condition(condition: Condition) -> list[Cell]:
    good = (condition.status == "True") != (condition.type == "Stalled")
    words = "" if good else ": ".join(filter(None, [condition.reason, condition.message]))
    return [styled(condition.status, "green" if good else "red"), words and f", {words}"]


def _pause(scene: Scene, found: Found) -> str:
    if found.resource.paused:
        return "by its own annotation"
    return "with the whole federation" if scene.settings.config.paused else "with its namespace"


def _placement(scene: Scene, found: Found) -> Table:
    verdicts, rollout = _verdicts(scene, found), found.status.rollout
    rows: list[list[Cell]] = []
    for name in sorted(verdicts.keys() | {entry.name for entry in found.status.clusters}):
        verdict, entry = verdicts.get(name), found.entry(name)
        selected = styled("yes", "green") if verdict and verdict.selected else styled("no", "dim")
        rows.append(
            [
                name,
                selected if verdict else "",
                verdict.reason if verdict else "",
                _painted(_state(entry)) if entry else "-",
                str(rollout.revision_in(name) or "") if rollout and entry else "",
                entry.message if entry else "",
            ]
        )
    headers = ["MEMBER", "SELECTED", "WHY", "STATE", "REVISION", "MESSAGE"]
    return without_empty(headers, rows, prose=True)


def _verdicts(scene: Scene, found: Found) -> dict[str, Verdict]:
    situation = scene.moment().situation(found.config, found.resource)
    return explain(found.resource, situation) if scene.plannable else {}


def _alerts(scene: Scene, resources: list[Found]) -> list[Block]:
    alerts = []
    if outage := scene.feed.outage:
        alerts.append(f"The host does not answer, so this may be out of date: {outage}")
    elif scene.controllers == []:
        alerts.append("No controller holds a Lease, so this may be stale: `federation doctor`")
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


def _is_paused(found: Found) -> bool:
    return found.resource.paused or found.status.condition(PAUSED) is not None


def _state(entry: ClusterEntry) -> str:
    return entry.status or entry.health or "ok"


@cache
def _painted(state: str, suffix: str = "") -> Cell:
    style = "green" if state in _FINE else "yellow" if state in _PASSING else "red"
    return styled(state + suffix, style)


def _width_before_notes(table: Table) -> int:
    columns = zip(table.headers, *table.rows, strict=True)
    return sum(
        max(map(cell_len, set(map(str, column)))) + GAP
        for column in columns
        if column[0] != "NOTES"
    )
