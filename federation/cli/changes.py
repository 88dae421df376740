"""Prints what a command changed on the host."""

from collections.abc import Iterator
from contextlib import contextmanager

from federation.admin.host import ChangeReport
from federation.cli import output

_STYLES = {"created": "green", "configured": "yellow", "deleted": "red"}


def say_outcome(name: str, outcome: str, dry_run: bool) -> None:
    painted = output.styled(outcome, _STYLES.get(outcome, "dim"))
    output.say(f"{name} ", painted, output.dry_run_suffix(dry_run))


@contextmanager
def reported(activity: str, dry_run: bool) -> Iterator[ChangeReport]:
    """Shows a spinner, then prints the changes that were made, even after a failure."""
    changes = ChangeReport(dry_run)
    try:
        with output.progress(activity):
            yield changes
    finally:
        for name, outcome in changes.outcomes.items():
            say_outcome(name, outcome, dry_run)
        for note in changes.notes:
            output.note(note)
        for warning in changes.warnings:
            output.warn(warning)
        for blocker in changes.blockers:
            output.say(blocker.problem, stderr=True)
            output.say("    ", output.styled(blocker.remedy, "bold"), stderr=True)
