from federation.cli.options import AllowedPlugins, DryRun, HostFlags, Yes
from federation.cli.placement_options import InputFlags, PlacementFlags


def apply(
    host_flags: HostFlags,
    inputs: InputFlags,
    placement: PlacementFlags,
    dry_run: DryRun = False,
    yes: Yes = False,
    plugins: AllowedPlugins = None,
) -> None:
    """Put manifests, or a whole chart, on the fleet.

    Ordinary objects are wrapped, and get the types and namespaces they need.
    Federated resources are applied as they are. A placement, overrides and
    marks that you leave out stay as stored.

    It asks first if copies would be deleted or recreated, or if a name or a
    selector matches no member. --yes answers that, but approves no hold.

    Examples:
      federation apply -f app/ --selector region=eu
      helm template web ./chart --include-crds | federation apply -f - -n web
    """
    from federation.admin.federate.sources import from_files
    from federation.admin.host import Host
    from federation.cli.applying import apply_bundle, read_input

    manifests, options = read_input(inputs, placement)

    async def run(host: Host) -> None:
        bundle = await from_files(host, manifests, options)
        await apply_bundle(host, bundle, overwrite=True, dry_run=dry_run, yes=yes)

    host_flags.run(run, plugins)
