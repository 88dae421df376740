"""Named resources: their conditions, and why each member is or is not selected."""

from federation.admin.host import HostCache, TypedResource
from federation.api.federated import Condition
from federation.cli.output import Cell, styled
from federation.cli.screen import Block, Table, without_empty
from federation.cli.status.common import alerts_for, state_of, styled_state
from federation.plan.status import PROPAGATION


def details(cache: HostCache) -> list[Block]:
    resources = cache.resources()
    blocks = [block for typed in resources for block in ([], *_detail(cache, typed))]
    return blocks[1:] + alerts_for(cache, resources)


def _detail(cache: HostCache, typed: TypedResource) -> list[Block]:
    metadata, status = typed.resource.metadata, typed.status
    lag = "" if typed.resource.observed else f", observed {status.observed_generation}"
    facts: dict[str, list[Cell]] = {
        "Generation": [f"{metadata.generation}{lag}"],
        "Deleting": [f"since {metadata.deletion_timestamp}"] * typed.resource.deleting,
    }
    for condition in status.conditions:
        if condition.type in (PROPAGATION, "Ready", "Stalled"):
            facts[condition.type] = _condition(condition)
    if status.ready_clusters:
        facts.setdefault("Ready", []).append(f" ({status.ready_clusters} members)")
    facts["Paused"] = [styled(_pause(cache, typed), "yellow")] * typed.paused
    if rollout := status.rollout:
        stable = f", stable {rollout.stable}" if 0 != rollout.stable != rollout.target else ""
        text = f", revision {rollout.target}{stable}{': ' * bool(rollout.message)}{rollout.message}"
        facts["Rollout"] = [styled_state(rollout.phase), text]
    title = f"{typed.config.spec.federated_type.kind} {'/'.join(filter(None, typed.resource.key))}"
    lines: list[Block] = [
        [styled(title, "bold")],
        *([f"  {name + ':':<13}", *parts] for name, parts in facts.items() if parts),
    ]
    placement = _placement(cache, typed)
    return [*lines, [], placement] if placement.rows else lines


def _condition(condition: Condition) -> list[Cell]:
    good = (condition.status == "True") != (condition.type == "Stalled")
    words = "" if good else ": ".join(filter(None, [condition.reason, condition.message]))
    return [styled(condition.status, "green" if good else "red"), words and f", {words}"]


def _pause(cache: HostCache, typed: TypedResource) -> str:
    if typed.resource.paused:
        return "by its own annotation"
    return "with the whole federation" if cache.settings.config.paused else "with its namespace"


def _placement(cache: HostCache, typed: TypedResource) -> Table:
    explanations, rollout = cache.explanations(typed), typed.status.rollout
    rows: list[list[Cell]] = []
    for name in sorted(explanations.keys() | {entry.name for entry in typed.status.clusters}):
        decided: list[Cell] = ["", ""]
        if explanation := explanations.get(name):
            selected = styled("yes", "green") if explanation.selected else styled("no", "dim")
            decided = [selected, explanation.reason]
        reported: list[Cell] = ["-", "", ""]
        if entry := typed.entry(name):
            revision = str(rollout.revision_in(name) or "") if rollout else ""
            reported = [styled_state(state_of(entry)), revision, entry.message]
        rows.append([name, *decided, *reported])
    headers = ["MEMBER", "SELECTED", "WHY", "STATE", "REVISION", "MESSAGE"]
    return without_empty(headers, rows, prose=True)
