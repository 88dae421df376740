from typing import Annotated, Literal

import typer

from federation.cli.options import AllowedPlugins, DryRun, HostFlags
from federation.errors import UserError

_TYPE = "A kind, plural or short name, with .group if it needs one."

FederatedGroup = Annotated[
    str, typer.Option(help="The API group of the federated type.", show_default="types.kubefed.io")
]


def register(app: typer.Typer) -> None:
    app.command()(enable)
    app.command()(disable)


def enable(
    host_flags: HostFlags,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TYPE]...", help=_TYPE, show_default=False)
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="EnableTypeDirectives: a file, a folder, or -."),
    ] = None,
    version: Annotated[
        str,
        typer.Option(
            help="The version for templates that name none.",
            show_default="the one that most clusters serve",
        ),
    ] = "",
    federated_group: FederatedGroup = "",
    federated_version: Annotated[
        str, typer.Option(help="The API version of the federated type.", show_default="v1beta1")
    ] = "",
    output_format: Annotated[
        Literal["yaml"] | None,
        typer.Option("--output", "-o", help="Change nothing; print the manifests."),
    ] = None,
    plugins: AllowedPlugins = None,
    dry_run: DryRun = False,
) -> None:
    """Federate another type, found in the host or in any member.

    \b
    federation enable statefulsets cronjobs
    federation enable certificates.cert-manager.io --version v1
    federation enable pdb -o yaml > types/pdb.yaml
    """
    from federation.admin.host import Host
    from federation.admin.manifests import read_manifests, to_yaml
    from federation.admin.types import directives
    from federation.admin.types.enable import enable
    from federation.cli import output
    from federation.cli.changes import reported

    spec = directives.DirectiveSpec(version, federated_group, federated_version)
    if not (names or files):
        raise UserError("name a type, as in `federation enable statefulsets`, or give -f FILE")
    if not names and spec != directives.DirectiveSpec():
        raise UserError("with -f, versions and the group come from the file; put them in its spec")
    wanted = [directives.Directive(name, spec) for name in names or ()]
    wanted += map(directives.read_directive, read_manifests(files) if files else ())

    async def command(host: Host) -> list[directives.TypeDefinition]:
        definitions = await directives.resolve(host, wanted, changes)
        if not output_format:
            await enable(host, definitions, changes)
        return definitions

    with reported("Enabling", dry_run) as changes:
        definitions = host_flags.run(command, plugins)
    if output_format:
        output.data(to_yaml(body for d in definitions for body in (d.crd(), d.config.manifest())))


def disable(
    host_flags: HostFlags,
    name: Annotated[str, typer.Argument(metavar="TYPE", help=_TYPE, show_default=False)],
    delete_crd: Annotated[
        bool,
        typer.Option("--delete-crd", help="Delete the federated CRD too, if it has no resources."),
    ] = False,
    federated_group: FederatedGroup = "",
    # kubefedctl takes this to find the CRD, whose name does not depend on it.
    version: Annotated[str, typer.Option(hidden=True)] = "",
    dry_run: DryRun = False,
) -> None:
    """Stop federating a type. Its copies keep running.

    \b
    federation disable cronjobs
    federation disable certificates.cert-manager.io --delete-crd
    """
    from federation.admin.types.disable import disable
    from federation.cli.changes import reported

    with reported("Disabling", dry_run) as changes:
        host_flags.run(lambda host: disable(host, name, changes, delete_crd, federated_group))
