from federation.api.durations import seconds
from federation.cli.options import DryRun, HeldIn, HeldNamespace, HostFlags, Timeout, Yes
from federation.errors import UserError


def approve(
    host_flags: HostFlags,
    name: HeldIn = None,
    namespace: HeldNamespace = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    timeout: Timeout = "2m",
) -> None:
    """Show the removals that are held in a member or a namespace, and let exactly those go.

    What is held in the meantime stays held.

    \b
    federation approve paris --dry-run
    federation approve paris
    federation approve -n shop
    """
    from federation.admin.removals import approve as approval
    from federation.admin.removals import holds
    from federation.cli import output, removals

    scope, limit = removals.scope(name, namespace), seconds(timeout)
    with output.progress(f"Finding what is held in {scope}"):
        if namespace:
            held = host_flags.run(lambda host: holds.find(host, namespace, name, timeout=limit))
        else:
            held = host_flags.run(lambda host: approval.review(host, scope, limit))
    if not held:
        return output.say(f"No removal is held in {scope}.")
    removals.show_held(held, "delete")
    ready = [each for each in held if not each.blocker]
    output.say(f"Held in {scope}: {len(ready)} to delete.{output.dry_run_suffix(dry_run)}")
    if dry_run:
        return
    if not ready:
        raise UserError("none of them can go now; lift what keeps them, then run this again")
    if not yes:
        removals.confirm(f"Delete them from {name or 'their members'}?")

    with removals.waiting("Approving", limit) as waiter:
        if namespace:
            left = host_flags.run(lambda host: holds.approve(host, namespace, ready, waiter))
        else:
            left = host_flags.run(lambda host: approval.approve(host, scope, held, waiter))
    output.say(f"Removed from {scope}: {len(ready) - len(left)}.")
    for copy, why in left.items():
        output.say(f"{copy} is still there: {why}", stderr=True)
    if left:
        raise UserError(
            f"{len(left)} did not go; see `federation doctor`. Any that are no longer held will go "
            "when they can, unless the change is undone"
        )
