"""`federation approve`."""

from typing import TYPE_CHECKING

import typer

from federation.api.durations import seconds
from federation.api.markers import SYSTEM_NAMESPACE
from federation.cli.options import (
    DryRun,
    HostContext,
    Kubeconfig,
    MemberName,
    SystemNamespace,
    Timeout,
    Yes,
)
from federation.errors import UserError

if TYPE_CHECKING:
    from federation.admin.host import Host


def register(app: typer.Typer) -> None:
    app.command()(approve)


def approve(
    name: MemberName,
    yes: Yes = False,
    dry_run: DryRun = False,
    timeout: Timeout = "2m",
    path: Kubeconfig = None,
    context: HostContext = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show the removals that the deletion budget holds in a member, and let exactly those go.

    If the held set grows in the meantime, it stays held.

    \b
    federation approve paris --dry-run
    federation approve paris
    """
    from federation.admin import approve as approval
    from federation.admin.drain import deletion
    from federation.admin.host import on_host
    from federation.cli import output, removals, screen

    limit = seconds(timeout)
    with output.progress(f"Finding what is held in {name}"):
        held = on_host(path, context, system_namespace, lambda h: approval.review(h, name, limit))
    if not held:
        return output.say(f"No removal is held in {name}.")
    removals.show([deletion(tie.found) for tie in held])
    output.say(f"Held in {name}: {len(held)} to delete.{' (dry run)' * dry_run}")
    if dry_run:
        return
    if not yes:
        removals.confirm(f"Delete them from {name}?")

    async def let_go(host: "Host") -> list[approval.Tie]:
        shown = {tie.uid for tie in held}
        with screen.activity("Approving") as tell:
            return await approval.approve(host, name, shown, limit, lambda n: tell(f"{n} to go"))

    left = on_host(path, context, system_namespace, let_go)
    output.say(f"Removed from {name}: {len(held) - len(left)}.")
    for tie in left:
        output.say(f"{tie.found.full_name} is still there: {tie.state}", stderr=True)
    if left:
        raise UserError(f"{len(left)} did not go, and no approval is left; see `federation doctor`")
