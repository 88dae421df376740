from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from federation.cli.options import DryRun, HostFlags, Yes
from federation.errors import UserError

_access_option = partial(typer.Option, rich_help_panel="The controller's access")

Name = Annotated[str, typer.Argument(help="What the host calls the member.", show_default=False)]
ClusterContext = Annotated[
    str | None, typer.Option(help="The member's context, with admin rights.", show_default="NAME")
]
HostName = Annotated[
    str | None,
    typer.Option(
        "--host-cluster-name",
        help="Names the member's service account: NAME-<this>.",
        show_default="the host's context",
    ),
]


class _WithBareSwitch(TyperCommand):
    """To kubefedctl, --error-on-existing is a switch, which needs no value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [w + "=true" * (w == "--error-on-existing") for w in args])


def register(app: typer.Typer) -> None:
    app.command(cls=_WithBareSwitch)(join)
    app.command()(unjoin)


def join(
    host_flags: HostFlags,
    name: Name,
    cluster_context: ClusterContext = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A label for placements to select. Repeatable."),
    ] = None,
    endpoint: Annotated[
        str | None,
        _access_option(
            metavar="URL",
            help="Where the controller finds the member.",
            show_default="the context's server",
        ),
    ] = None,
    proxy_url: Annotated[
        str | None,
        _access_option(
            metavar="URL",
            help="An http, https or socks5 proxy; '' for none.",
            show_default="the context's",
        ),
    ] = None,
    grant: Annotated[
        Literal["all", "enabled-types"] | None,
        _access_option(help="Its rights in the member.", show_default="all"),
    ] = None,
    grant_namespace: Annotated[
        str | None,
        _access_option(
            metavar="NAME", help="Confine it to this namespace of the member; '' for all."
        ),
    ] = None,
    token_ttl: Annotated[
        str | None,
        _access_option(
            metavar="DURATION",
            help="Issue a token that lasts this long, and that the controller renews.",
            show_default="0, which never expires",
        ),
    ] = None,
    host_name: HostName = None,
    secret_name: Annotated[
        str | None,
        typer.Option(help="The host's Secret for the token.", show_default="NAME-credentials"),
    ] = None,
    error_on_existing: Annotated[
        Literal["true", "false"],
        typer.Option(help="With =false, join again: options left out keep their values."),
    ] = "true",
    output_format: Annotated[
        Literal["yaml"] | None,
        typer.Option("--output", "-o", help="Change nothing; print manifests, free of secrets."),
    ] = None,
    side: Annotated[
        Literal["host", "member"] | None,
        typer.Option("--for", help="Whose manifests -o prints.", show_default="host"),
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Add a cluster to the federation.

    The controller gets a service account of its own there; your credentials stay here.

    \b
    federation join paris --cluster-context prod-paris --label region=eu
    federation join paris --token-ttl 24h --error-on-existing=false
    federation join paris -o yaml > clusters/paris.yaml
    """
    from federation.admin.host import Host
    from federation.admin.manifests import to_yaml
    from federation.admin.members import join as joining
    from federation.admin.members.join_plan import JoinOptions, plan_join
    from federation.admin.members.join_record import open_member_context
    from federation.cli import output, removals
    from federation.kube import kubeconfig

    if side and not output_format:
        raise UserError("--for chooses what -o prints; add -o yaml")
    options = JoinOptions(
        name,
        _labels(label or []),
        host_name,
        secret_name,
        endpoint,
        proxy_url,
        grant,
        grant_namespace,
        token_ttl,
    )
    member = open_member_context(kubeconfig.read(host_flags.kubeconfig), cluster_context or name)
    again = error_on_existing == "false" and not output_format
    if again and host_flags.run(lambda host: joining.replaced(host, member, options)):
        output.warn(
            f"context {member.name} is not the cluster that was joined as {name}. It would get "
            f"all that is placed in {name}, and the old cluster would keep its copies and account"
        )
        if not (yes or dry_run):
            removals.confirm(f"Replace the cluster behind {name}?")

    async def command(host: Host) -> None:
        plan = await plan_join(host, member.access.endpoint, options)
        if not output_format:
            report = _reporter(dry_run)
            await joining.join(
                host,
                member,
                plan,
                report,
                error_on_existing=error_on_existing == "true",
                dry_run=dry_run,
            )
            output.say(f"{name} would be joined." if dry_run else f"Joined {name}.")
        elif side == "member":
            output.data(to_yaml(plan.in_member.values()))
        else:
            output.data(to_yaml([kubeconfig.without_nulls(plan.cluster_body)]))
            output.note(
                "`--for member` prints the member's side; once both are applied, "
                f"join with --error-on-existing=false to fill {plan.secret}"
            )
        for warning in plan.warnings:
            output.warn(warning)

    host_flags.run(command)


async def unjoin(
    host_flags: HostFlags,
    name: Name,
    cluster_context: ClusterContext = None,
    host_name: HostName = None,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it from the host even if it cannot be reached.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Take a cluster out of the federation, and revoke the controller's access.

    Its copies keep running, and are listed. To remove them, `federation drain` it first.

    \b
    federation unjoin paris --cluster-context prod-paris --dry-run
    federation unjoin paris --force
    """
    from federation.admin.members.unjoin import Unjoin
    from federation.cli import output

    async with host_flags.connect() as host:
        done = Unjoin(host, _reporter(dry_run), dry_run, force)
        await done.run(name, host_name, host_flags.kubeconfig, cluster_context)
    output.say(f"{name} would be unjoined." if dry_run else f"Unjoined {name}.")
    if done.copies:
        output.say()
        output.say(f"Copies left running in {name}: {len(done.copies)}")
        rows = [(copy.type.kind, *copy.key) for copy in done.copies]
        output.table(["KIND", "NAMESPACE", "NAME"], rows)
    for warning in done.warnings:
        output.warn(warning)


def _labels(arguments: list[str]) -> dict[str, str]:
    labels = {}
    for pair in ",".join(arguments).split(",") if arguments else []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--label {pair!r} has no value; write it as KEY=VALUE")
        labels[key.strip()] = value.strip()
    return labels


def _reporter(dry_run: bool) -> Callable[[str, object, str], None]:
    from federation.cli.output import dry_run_suffix, say, styled

    suffix = dry_run_suffix(dry_run)
    return lambda where, ref, what: say(styled(f"{where:<8}", "dim"), f"{ref} {what}{suffix}")
