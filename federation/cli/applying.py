"""Applies a bundle while saying what happens."""

from federation.admin.apply import Applier, Step
from federation.admin.federate.entries import Bundle
from federation.admin.federate.reach import shortfalls
from federation.admin.host import Host
from federation.cli import output
from federation.cli.changes import say_outcome


async def apply_bundle(host: Host, bundle: Bundle, overwrite: bool, dry_run: bool) -> None:
    applier = Applier(host, bundle.kinds, overwrite)
    with output.progress("Checking with the host"):
        steps = await applier.check(bundle.entries)
    for notice in bundle.notices:
        output.note(notice)
    if dry_run:
        for step in steps:
            _report(step, dry_run)
    else:
        with output.progress("Applying", len(steps)) as advance:
            async for step in applier.write(steps):
                _report(step, dry_run)
                advance()
    for warning in await shortfalls(host, steps):
        output.warn(warning)


def _report(step: Step, dry_run: bool) -> None:
    if step.changes or not step.entry.implied:
        outcome = "already exists; left as it is" if step.outcome == "exists" else step.outcome
        say_outcome(step.label, outcome, dry_run)
