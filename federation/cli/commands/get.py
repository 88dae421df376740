from typing import Annotated, Literal

import typer

from federation.cli.options import AllowedPlugins, HostFlags, SearchFlags
from federation.errors import UserError


async def get(
    host_flags: HostFlags,
    kind: Annotated[
        str, typer.Argument(help="A kind, plural, short name or plural.group.", show_default=False)
    ],
    name: Annotated[str, typer.Argument(help="Only objects of this name.")] = "",
    *,
    search: SearchFlags,
    field_selector: Annotated[str, typer.Option(help="Field selector, as for kubectl.")] = "",
    cluster: Annotated[
        list[str] | None, typer.Option(metavar="NAME[,...]", help="Only these members. Repeatable.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    events: Annotated[
        bool, typer.Option("--output-watch-events", help="Show ADDED, MODIFIED or DELETED.")
    ] = False,
    style: Annotated[
        Literal["wide", "json", "yaml", "name"] | None,
        typer.Option("--output", "-o", help="Only json and yaml show a Secret's values."),
    ] = None,
    plugins: AllowedPlugins = None,
) -> None:
    """List or watch a kind in all members at once.

    A member that fails is named on stderr, and makes the exit status 1.

    \b
    federation get deployments -A -l app=shop
    federation get pods -n shop --cluster paris,oslo --watch
    federation get configmap/settings -o yaml
    """
    from federation.admin.members.clients import connect
    from federation.admin.members.get import GetOptions, get_objects
    from federation.cli import output
    from federation.cli.get_view import Printer

    if "/" in kind and not name:
        kind, _, name = kind.partition("/")
    if events and not watch:
        raise UserError("--output-watch-events needs a watch; add --watch")
    names = [each for listed in cluster or [] for each in listed.split(",")]
    printer = Printer(style or "", search.all_namespaces, watch, events)
    async with host_flags.connect(plugins) as host:
        within = "" if search.all_namespaces else search.namespace or host.context.namespace
        whole = style in ("json", "yaml")
        options = GetOptions(kind, name, within, search.selector, field_selector, whole)
        async with connect(host, names) as members:
            namespaced = await get_objects(members, options, printer, watch)
    where = f" in namespace {within}" if within and namespaced else ""
    if name and not (printer.count or printer.failed):
        raise UserError(f"{kind} {name!r} not found{where} in any member")
    printer.finish()
    if printer.failed:
        raise typer.Exit(1)
    if not printer.count:
        output.note(f"no {kind} found{where}")
