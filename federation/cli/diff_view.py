"""Prints what `federation diff` found, and what `federation apply` asks about."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from federation.admin.diff.changes import Action, Change, compare
from federation.admin.diff.risks import Risks
from federation.admin.diff.run import DiffResult
from federation.admin.federate.apply import ApplyStep
from federation.cli import output
from federation.objects import CRDS

_ACTIONS = {
    Action.CREATE: "green",
    Action.ADOPT: "cyan",
    Action.CHANGE: "yellow",
    Action.RECREATE: "magenta",
    Action.DELETE: "red",
    Action.RELEASE: "blue",
    Action.HOLD: "yellow",
    Action.FAIL: "red",
}
_LINES = {"+": "green", "-": "red", "@": "dim"}


def show(result: DiffResult, full: bool) -> None:
    on_host = [step for step in result.steps if step.changes]
    in_members = result.members.values
    for step in on_host:
        # Skip the host's diff if the members' diffs show the same change.
        covered = step.item.implied or step.type.name in result.federated_types
        if full or not (covered and any(in_members.values())):
            _show(_on_host(step, full), "on the host")
    show_changes(in_members, full)

    rows = [("(the host)", [_on_host(step, False).action for step in on_host])]
    rows += [(name, [change.action for change in found]) for name, found in in_members.items()]
    counts = {name: Counter(actions) for name, actions in rows if actions}
    columns = [action for action in Action if any(count[action] for count in counts.values())]
    if counts:
        output.say()
        output.table(
            ["CLUSTER", *(action.upper() for action in columns)],
            ([name, *(str(count[a] or "-") for a in columns)] for name, count in counts.items()),
        )


def show_changes(by_member: Mapping[str, list[Change]], full: bool = False) -> None:
    """Prints a change once for all the members that share it."""
    shared: dict[Change, list[str]] = defaultdict(list)
    for member, changes in by_member.items():
        for change in changes:
            brief = change.action == Action.CREATE and not full
            shared[replace(change, lines=()) if brief else change].append(member)
    order = {name: n for n, name in enumerate(dict.fromkeys(c.display_name for c in shared))}
    for change in sorted(shared, key=lambda change: order[change.display_name]):
        _show(change, f"in {', '.join(shared[change])}")


def show_remarks(risks: Risks) -> None:
    for note in dict.fromkeys(risks.notes):
        output.note(note)
    for warning in dict.fromkeys([*risks.warnings, *risks.doubts]):
        output.warn(warning)


def _on_host(step: ApplyStep, full: bool) -> Change:
    action = Action.CREATE if step.outcome == "created" else Action.CHANGE
    kind = step.type.kind
    change = Change(action, kind, step.item.namespace, step.item.name)
    if step.type == CRDS or not (full or step.live):
        return change
    after = step.result or step.item.body
    return replace(change, lines=compare(step.live, after, secret=kind.endswith("Secret")))


def _show(change: Change, where: str) -> None:
    output.say(
        output.styled(f"{change.action:<9}", f"bold {_ACTIONS[change.action]}"),
        output.styled(change.display_name, "bold"),
        f" {where}",
        output.styled(f" ({change.remark})" if change.remark else "", "dim"),
    )
    for line in change.lines:
        output.say("    ", output.styled(line, _LINES.get(line[0], "")))
