from typing import Annotated, Literal

import typer

from federation.cli.options import AllowedPlugins, DryRun, HostFlags


def install(
    host_flags: HostFlags,
    scope: Annotated[
        Literal["Cluster", "Namespaced"] | None,
        typer.Option(
            help="Namespaced manages only the control plane's own namespace. Fixed once installed.",
            show_default="Cluster",
        ),
    ] = None,
    identity: Annotated[
        str | None,
        typer.Option(
            help="What copies are stamped with. A rebuilt host needs its predecessor's.",
            show_default="the host cluster's",
        ),
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="TYPE",
            help="Enable this type, in place of the default ten. Repeat for more.",
            show_default=False,
        ),
    ] = None,
    plugins: AllowedPlugins = None,
    dry_run: DryRun = False,
) -> None:
    """Set up a host, upgrade it, or take it over from KubeFed.

    Safe to repeat: your settings, types and resources stay as they are.

    \b
    federation install
    federation install --dry-run
    federation install --scope Namespaced --kubefed-namespace shop
    """
    from federation.admin.install.install import install
    from federation.cli import output
    from federation.cli.changes import reported

    with reported("Installing", dry_run) as changes:
        host_flags.run(lambda host: install(host, scope, identity, types or (), changes), plugins)
    if not dry_run:
        output.say("Federation is installed. Next: `federation join NAME`, and `federation run`.")
