"""Named resources: their conditions, and why each member is or is not selected."""

from federation.admin.host.cache import Scene
from federation.admin.host.resource_cache import Found
from federation.api.federated import Condition
from federation.cli.output import Cell, styled
from federation.cli.screen import Block, Table, without_empty
from federation.cli.status.common import alerts_for, painted, state_of
from federation.plan.status import PROPAGATION


def details(scene: Scene) -> list[Block]:
    resources = scene.feed.resources()
    blocks = [block for found in resources for block in ([], *_detail(scene, found))]
    return blocks[1:] + alerts_for(scene, resources)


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
    facts["Paused"] = [styled(_pause(scene, found), "yellow")] * found.paused
    if rollout := status.rollout:
        stable = f", stable {rollout.stable}" if 0 != rollout.stable != rollout.target else ""
        text = f", revision {rollout.target}{stable}{': ' * bool(rollout.message)}{rollout.message}"
        facts["Rollout"] = [painted(rollout.phase), text]
    title = f"{found.config.spec.federated_type.kind} {'/'.join(filter(None, found.resource.key))}"
    lines: list[Block] = [
        [styled(title, "bold")],
        *([f"  {name + ':':<13}", *parts] for name, parts in facts.items() if parts),
    ]
    placement = _placement(scene, found)
    return [*lines, [], placement] if placement.rows else lines


def _condition(condition: Condition) -> list[Cell]:
    good = (condition.status == "True") != (condition.type == "Stalled")
    words = "" if good else ": ".join(filter(None, [condition.reason, condition.message]))
    return [styled(condition.status, "green" if good else "red"), words and f", {words}"]


def _pause(scene: Scene, found: Found) -> str:
    if found.resource.paused:
        return "by its own annotation"
    return "with the whole federation" if scene.settings.config.paused else "with its namespace"


def _placement(scene: Scene, found: Found) -> Table:
    verdicts, rollout = scene.verdicts(found), found.status.rollout
    rows: list[list[Cell]] = []
    for name in sorted(verdicts.keys() | {entry.name for entry in found.status.clusters}):
        verdict, entry = verdicts.get(name), found.entry(name)
        selected = styled("yes", "green") if verdict and verdict.selected else styled("no", "dim")
        rows.append(
            [
                name,
                selected if verdict else "",
                verdict.reason if verdict else "",
                painted(state_of(entry)) if entry else "-",
                str(rollout.revision_in(name) or "") if rollout and entry else "",
                entry.message if entry else "",
            ]
        )
    headers = ["MEMBER", "SELECTED", "WHY", "STATE", "REVISION", "MESSAGE"]
    return without_empty(headers, rows, prose=True)
