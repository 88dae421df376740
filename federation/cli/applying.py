"""Applies a bundle: shows its risks, asks for consent if needed, and prints each outcome."""

from federation.admin.diff.preflight import preflight
from federation.admin.federate.apply import ApplyStep, BundleApplier
from federation.admin.federate.policy import choose_policy
from federation.admin.host import Host
from federation.admin.manifests import read_manifests
from federation.cli import diff_view, output, removals
from federation.cli.changes import say_outcome
from federation.cli.placement_options import InputFlags, PlacementFlags
from federation.plan.wrap.builder import BundleOptions
from federation.plan.wrap.bundle import Bundle
from federation.plan.wrap.manifest import Manifest


def read_input(inputs: InputFlags, flags: PlacementFlags) -> tuple[list[Manifest], BundleOptions]:
    options = BundleOptions(choose_policy(*flags), inputs.namespace or "")
    return read_manifests(inputs.files, inputs.recursive), options


async def apply_bundle(
    host: Host, bundle: Bundle, *, overwrite: bool, dry_run: bool, yes: bool
) -> None:
    applier = BundleApplier(host, bundle.registry, overwrite)
    with output.progress("Checking with the host"):
        steps = await applier.check(bundle.items)
        risks = await preflight(host, steps, bundle.registry)
    for notice in bundle.notices:
        output.note(notice)
    diff_view.show_changes(risks.changes)
    diff_view.show_remarks(risks)
    if dry_run:
        for step in steps:
            _report(step, dry_run)
        if risks.need_consent and not yes:
            output.note("without --dry-run, this asks first or needs --yes")
        return
    if risks.need_consent and not yes:
        output.note("nothing has been written")
        removals.confirm("Apply all the same?")
    with output.progress("Applying", len(steps)) as advance:
        async for step in applier.write(steps):
            _report(step, dry_run)
            advance("Applying")


def _report(step: ApplyStep, dry_run: bool) -> None:
    if step.changes or not step.item.implied:
        outcome = "already exists; left as it is" if step.outcome == "exists" else step.outcome
        say_outcome(step.display_name, outcome, dry_run)
