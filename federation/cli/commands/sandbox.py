import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from federation.errors import UserError

Folder = Annotated[
    Path | None,
    typer.Option(
        "--dir",
        help="Where the sandbox keeps its kubeconfig, data and logs.",
        show_default="~/.local/state/federation/sandbox",
    ),
]


def register(app: typer.Typer) -> None:
    sandbox = typer.Typer(
        help="Run real Kubernetes control planes on this machine, without Docker.",
        no_args_is_help=True,
    )
    sandbox.command()(up)
    sandbox.command()(down)
    app.add_typer(sandbox, name="sandbox")


def up(
    members: Annotated[
        int, typer.Option(min=0, max=20, help="How many clusters to start beside the host.")
    ] = 2,
    folder: Folder = None,
    kubernetes_version: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION[,...]",
            help="From 1.29 to 1.34: one for all clusters, or one for each with the host's first.",
            show_default="what KUBEBUILDER_ASSETS holds, or 1.34",
        ),
    ] = None,
) -> None:
    """Start a host and its members, and leave them running."""
    from federation.sandbox import Sandbox, default_folder, host_and_members

    versions = kubernetes_version.replace(",", " ").split() if kubernetes_version else []
    specs = host_and_members(members, versions)
    typer.echo(f"Starting {', '.join(spec.name for spec in specs)} ...", err=True)
    with _file_errors():
        sandbox = Sandbox.up(folder or default_folder(), specs, detach=True)

    for cluster in sandbox.clusters.values():
        typer.echo(f"  {cluster.context:<14} {cluster.server}")
    typer.echo("\nThe sandbox is up. To use it:")
    typer.echo(f"  export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}")
    typer.echo("  federation install")
    for spec in specs[1:]:
        typer.echo(f"  federation join {spec.name} --cluster-context {sandbox[spec.name].context}")
    typer.echo("  federation run")
    where = f" --dir {shlex.quote(str(sandbox.folder))}" if folder else ""
    typer.echo(f"To end it and delete its data:\n  federation sandbox down{where}")


def down(folder: Folder = None) -> None:
    """End the sandbox's processes and delete its data."""
    from federation import sandbox

    folder = folder or sandbox.default_folder()
    with _file_errors():
        found = sandbox.down(folder)
    typer.echo("The sandbox is down." if found else f"There is no sandbox in {folder}.")


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error}; check the path, its permissions and the free space") from error
