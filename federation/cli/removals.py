"""What `approve`, `keep` and `drain` show, and ask, before anything is deleted."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from federation.admin.removals.drain import PlannedRemoval
from federation.admin.removals.holds import HeldCopy
from federation.admin.removals.waiting import Waiter
from federation.cli import output, screen
from federation.errors import UserError
from federation.plan.holds import reason_for

_STYLES = {"delete": "red", "release": "yellow", "keep": "cyan"}
_DATA = "its data may be lost"


def show(removals: Sequence[PlannedRemoval]) -> None:
    """Prints every removal, because nothing may be approved that was not shown."""
    rows: list[list[output.Cell]] = [
        [
            output.styled(removal.action, _STYLES[removal.action]),
            removal.owner.resource.metadata.namespace or "-",
            removal.owner.name,
            output.styled(_DATA, "bold red") if removal.data else removal.remark,
        ]
        for removal in sorted(removals, key=lambda removal: list(_STYLES).index(removal.action))
    ]
    screen.show([screen.without_empty(["ACTION", "NAMESPACE", "NAME", "REMARK"], rows), []])


def show_held(held: Sequence[HeldCopy], action: str) -> None:
    def row(each: HeldCopy) -> list[output.Cell]:
        remark: output.Cell = ""
        does = "recreate" if each.hold.recreate else action
        if action == "delete" and each.blocker:
            does, remark = "keep", each.blocker
        elif action == "delete" and each.hold.data:
            remark = output.styled(_DATA, "bold red")
        namespace = each.owner.resource.metadata.namespace or "-"
        verb = output.styled(does, _STYLES.get(does, "red"))
        return [verb, namespace, each.owner.name, each.entry.name, reason_for(each.hold), remark]

    headers = ["ACTION", "NAMESPACE", "NAME", "MEMBER", "CAUSE", "REMARK"]
    screen.show([screen.without_empty(headers, list(map(row, held))), []])


def scope(member: str | None, namespace: str | None) -> str:
    """Describes where to look for holds. Raises UserError if neither is given."""
    if not (member or namespace):
        raise UserError("name a member, or a namespace with -n; `federation status -A` shows holds")
    return ", ".join(filter(None, [member, namespace and f"namespace {namespace}"]))


def tally(removals: Sequence[PlannedRemoval]) -> str:
    counts: Counter[str] = Counter(removal.action for removal in removals)
    return ", ".join(f"{counts[action]} to {action}" for action in _STYLES if counts[action])


@contextmanager
def waiting(activity: str, timeout: float) -> Iterator[Waiter]:
    """Shows how many copies are left meanwhile."""
    with output.progress(activity) as update:
        yield Waiter(timeout, lambda count: update(f"{count} to go"))


def confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise UserError("there is no terminal to ask on; add --yes to go ahead")
    typer.confirm(question, abort=True)
