from federation.cli.options import AllowedPlugins, DryRun, HostFlags, Yes


def uninstall(
    host_flags: HostFlags, yes: Yes = False, plugins: AllowedPlugins = None, dry_run: DryRun = False
) -> None:
    """Remove the API and all federated resources from the host. Every copy keeps running.

    \b
    federation uninstall --dry-run
    kubectl get federated -A -o yaml > backup.yaml && federation uninstall
    """
    from federation.admin.host import Host
    from federation.admin.install.uninstall import Uninstall, UninstallPreview
    from federation.cli import output
    from federation.cli.changes import reported
    from federation.cli.removals import confirm

    async def look(host: Host) -> UninstallPreview:
        return await (await Uninstall.load(host, changes)).preview()

    async def remove(host: Host) -> None:
        await (await Uninstall.load(host, changes)).run(preview.copies.values)

    with reported("Looking at the host and its members", dry_run) as changes:
        preview = host_flags.run(look, plugins)
    if not preview.installed:
        output.say(f"Federation is not installed on {preview.host}.")
        return
    output.say(f"Federated resources to delete from {preview.host}: {preview.resources}")
    for name, copies in preview.copies.values.items():
        output.say(f"Copies to release and leave running in {name}: {copies.count}")
    for name, error in preview.copies.errors.items():
        output.warn(f"copies in {name} will keep running, but with our label: {error}")
    if not (yes or dry_run):
        confirm("Uninstall?")
    with reported("Uninstalling", dry_run) as changes:
        host_flags.run(remove, plugins)
    if dry_run:
        return
    output.say("Federation is uninstalled, and every copy is still running. What remains:")
    output.say(f"  the controller, if it runs, and the namespace {host_flags.system_namespace}")
    if preview.revocations:
        output.say("  the account that `join` made in each member, which these revoke:")
    for command in preview.revocations:
        output.say(f"    {command}")
