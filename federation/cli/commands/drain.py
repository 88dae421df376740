from typing import Annotated

import typer

from federation.api.durations import seconds
from federation.cli.options import AllowedPlugins, DryRun, HostFlags, MemberName, Timeout, Yes
from federation.errors import UserError


def drain(
    host_flags: HostFlags,
    name: MemberName,
    undo: Annotated[
        bool, typer.Option("--undo", help="End the drain, so that copies are placed there again.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    timeout: Timeout = "5m",
    plugins: AllowedPlugins = None,
) -> None:
    """Remove our copies from a member, after showing them, and place nothing more there.

    Objects that are not ours are never deleted. The exit status is 1 if a copy of ours stays.

    \b
    federation drain paris --dry-run
    federation drain paris && federation unjoin paris
    federation drain paris --undo
    """
    from federation.admin.host import Host
    from federation.admin.removals import drain as draining
    from federation.admin.removals.drain import PlannedRemoval
    from federation.cli import output, removals

    limit, mark = seconds(timeout), output.dry_run_suffix(dry_run)
    if undo:
        undone = host_flags.run(lambda host: draining.undo(host, name, dry_run))
        return output.say(
            f"{name} gets its copies again.{mark}" if undone else f"{name} is not drained."
        )
    with output.progress(f"Finding our copies in {name}"):
        planned = host_flags.run(lambda host: draining.preview(host, name))
    if planned:
        removals.show(planned)
    output.say(f"In {name}: {removals.tally(planned) or 'no copy of ours'}.{mark}")
    if dry_run:
        return
    if not yes:
        removals.confirm(f"Drain {name}?")

    async def empty(host: Host) -> tuple[list[PlannedRemoval], list[PlannedRemoval]]:
        with removals.waiting("Draining", limit) as waiter:
            left = await draining.drain(host, name, planned, waiter)
        staying = {removal.owner.uid for removal in left}
        gone = [removal for removal in planned if removal.owner.uid not in staying]
        try:
            released = await draining.released_containers(host, name, gone)
        except UserError as error:
            released = []
            output.warn(f"cannot see which namespaces were released instead of deleted: {error}")
        return left, [removal for removal in gone if removal.action != "delete"] + released

    way_back = f"`federation drain {name} --undo` ends the drain"
    try:
        left, released = host_flags.run(empty, plugins)
    except KeyboardInterrupt:
        output.warn(f"{name} may be marked as drained; {way_back}")
        raise
    for removal in released + left:
        output.say(f"{removal.owner.full_name} stays: {removal.remark}")
    if left:
        raise UserError(
            f"copies of ours are left in {name}: {len(left)}; they go when they can, and {way_back}"
        )
    output.say(f"{name} is drained; {way_back}.")
