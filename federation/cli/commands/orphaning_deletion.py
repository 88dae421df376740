from collections.abc import Callable
from typing import Annotated

import typer

from federation.api.markers import ORPHAN
from federation.cli.options import DryRun, HostFlags, Namespace, type_and_name


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Choose whether a resource's copies keep running when it is deleted.",
        no_args_is_help=True,
    )
    for name, setting, summary in (
        ("enable", True, "Leave the copies running when the resource is deleted or deselects one."),
        ("disable", False, "Delete the copies with the resource, which is the default."),
        ("status", None, "Print Enabled or Disabled."),
    ):
        example = f"Example:\n  federation orphaning-deletion {name} fdeploy web -n shop"
        group.command(name, help=f"{summary}\n\n{example}")(_command(setting))
    app.add_typer(group, name="orphaning-deletion")


def _command(setting: bool | None) -> Callable[..., object]:
    async def command(
        host_flags: HostFlags,
        type_: Annotated[str, typer.Argument(metavar="TYPE", help="Such as fdeploy or deploy.")],
        name: Annotated[str | None, typer.Argument(metavar="NAME", help="The resource.")] = None,
        namespace: Namespace = None,
        dry_run: DryRun = False,
    ) -> None:
        from federation.admin.host.selection import locate
        from federation.cli import output
        from federation.plan.removal import orphans

        wanted = type_and_name(type_, name)
        async with host_flags.connect() as host:
            federated, resource = await locate(host, *wanted, namespace)
            if setting is None:
                output.say("Enabled" if orphans(resource) else "Disabled")
                return
            await host.annotate(federated, resource, {ORPHAN: "true" if setting else None}, dry_run)
            effect = "keep running when it is deleted" if setting else "are deleted with it"
            suffix = output.dry_run_suffix(dry_run)
            output.say(f"The copies of {federated.kind}/{resource.metadata.name} {effect}{suffix}.")

    return command
