from typing import Annotated, Literal

import typer

from federation.cli.options import HostFlags, Resources, SearchFlags

_REFRESH_SECONDS = 5  # A Lease runs out without an event.


async def status(
    host_flags: HostFlags,
    words: Resources = None,
    *,
    search: SearchFlags,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    style: Annotated[
        Literal["wide", "json"] | None,
        typer.Option("--output", "-o", help="wide has a column for each member, however many."),
    ] = None,
) -> None:
    """Show the members, and how each resource stands in each.

    For a named resource, say why each member is or is not selected, and what is wrong there.

    \b
    federation status -A
    federation status deployments -n shop -l tier=web --watch
    federation status deploy/web -n shop -o json
    """
    from federation.admin.host import HostCache
    from federation.admin.host.selection import select
    from federation.cli import output, screen
    from federation.cli.status.as_json import status_json
    from federation.cli.status.details import details
    from federation.cli.status.overview import Layout, overview

    async with host_flags.connect() as host:
        selections = await select(host, words or (), *search)
        named = any(selection.name for selection in selections)
        cache = HostCache(host, selections)
        if named:
            await cache.prepare_to_plan()

        def view() -> list[screen.Block]:
            console = output.console()
            width = console.width if console.is_terminal else None
            layout = Layout(search.all_namespaces, style == "wide", width, watch and bool(width))
            return details(cache) if named else overview(cache, layout)

        def as_json() -> str:
            return output.to_json(status_json(cache, named))

        if not watch:
            await cache.load(cached=not named)
            return output.data(as_json()) if style == "json" else screen.show(view())
        async with cache.watching():
            last = ""
            while style == "json":
                if (latest := as_json()) != last:
                    output.data(last := latest)
                await cache.changed(_REFRESH_SECONDS)
            with screen.live() as update:
                while True:
                    update(view())
                    await cache.changed(_REFRESH_SECONDS)
