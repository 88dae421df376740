from federation.api.durations import seconds
from federation.cli.options import DryRun, HeldIn, HeldNamespace, HostFlags, Timeout
from federation.errors import UserError


def keep(
    host_flags: HostFlags,
    name: HeldIn = None,
    namespace: HeldNamespace = None,
    dry_run: DryRun = False,
    timeout: Timeout = "2m",
) -> None:
    """Keep the copies of resources that were deleted by mistake, and have not gone yet.

    Their copies keep running in every member, without our label, and the resources go. Apply the
    manifests again afterwards, and the copies are adopted. Without -n, only held copies count.

    \b
    federation keep -n shop
    federation keep paris
    """
    from federation.admin.removals import holds
    from federation.cli import output, removals

    scope, limit = removals.scope(name, namespace), seconds(timeout)
    # Without -n, only held copies count: other teams' deletions in the member may be intended.
    copies_of = holds.pending_in if namespace else holds.held_in
    held = host_flags.run(lambda host: holds.find(host, namespace, name, copies_of))
    deleted = [each for each in held if each.owner.resource.deleting]
    if others := len(held) - len(deleted):
        output.say(f"Held for resources that still exist: {others}; undo the change to keep those.")
    if not deleted:
        return output.say(f"No deleted resource has a copy waiting in {scope}.")
    removals.show_held(deleted, "release")
    if dry_run:
        return output.say(f"To keep: {len(deleted)}. (dry run)")

    with removals.waiting("Keeping", limit) as waiter:
        left = host_flags.run(lambda host: holds.keep(host, namespace, deleted, waiter))
    advice = "" if left else " Apply the manifests again to adopt them."
    output.say(f"Kept: {len(deleted) - len(left)}.{advice}")
    for copy, why in left.items():
        output.say(f"{copy} is not released yet: {why}", stderr=True)
    if left:
        raise UserError(
            f"{len(left)} are not released yet; those that you may patch are marked to be kept, "
            "and are released once the controller runs and any pause is lifted; "
            "then apply the manifests again"
        )
