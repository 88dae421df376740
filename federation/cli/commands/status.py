"""`federation status`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from federation.api.markers import SYSTEM_NAMESPACE
from federation.cli.operating_options import Resources
from federation.cli.options import (
    AllNamespaces,
    HostContext,
    Kubeconfig,
    LabelSelector,
    Namespace,
    SystemNamespace,
)

if TYPE_CHECKING:
    from federation.admin.host import Host


def register(app: typer.Typer) -> None:
    app.command()(status)


_REFRESH_SECONDS = 5  # A Lease runs out without an event.


def status(
    words: Resources = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: LabelSelector = "",
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    style: Annotated[
        Literal["wide", "json"] | None,
        typer.Option("--output", "-o", help="wide has a column for each member, however many."),
    ] = None,
    path: Kubeconfig = None,
    context: HostContext = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
) -> None:
    """Show the members, and how each resource stands in each.

    For a named resource, say why each member is or is not selected, and what is wrong there.

    \b
    federation status -A
    federation status deployments -n shop -l tier=web --watch
    federation status deploy/web -n shop -o json
    """
    import msgspec

    from federation.admin.host import on_host
    from federation.admin.naming import select
    from federation.admin.scene import Scene
    from federation.cli import output, screen, status_view

    async def command(host: "Host") -> None:
        selections = await select(host, words or (), namespace, all_namespaces, selector)
        named = any(selection.name for selection in selections)
        scene = Scene(host, selections)
        if named:
            await scene.prepare_to_plan()

        def view() -> list[screen.Block]:
            console = output.console()
            width = console.width if console.is_terminal else None
            layout = status_view.Layout(
                all_namespaces, style == "wide", width, watch and bool(width)
            )
            return status_view.details(scene) if named else status_view.overview(scene, layout)

        def document() -> bytes:
            encoded = msgspec.json.encode(status_view.document(scene, named))
            return msgspec.json.format(encoded, indent=4) + b"\n"

        if not watch:
            await scene.feed.load(cached=not named)
            return output.data(document()) if style == "json" else screen.show(view())
        async with scene.feed.watching():
            last = b""
            while style == "json":
                if (latest := document()) != last:
                    output.data(last := latest)
                await scene.feed.changed(_REFRESH_SECONDS)
            with screen.live() as update:
                while True:
                    update(view())
                    await scene.feed.changed(_REFRESH_SECONDS)

    on_host(path, context, system_namespace, command)
