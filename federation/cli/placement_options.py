"""Options of the commands that wrap ordinary objects in federated resources."""

from typing import Annotated, NamedTuple

from typer import Option

from federation.cli.options import Recursive

_PANEL = "Placement (default: as stored; a new object follows its neighbours)"


class PlacementFlags(NamedTuple):
    clusters: Annotated[
        list[str] | None,
        Option("--clusters", metavar="NAME,...", help="Members, by name.", rich_help_panel=_PANEL),
    ] = None
    selector: Annotated[
        str | None,
        Option(
            "--selector",
            metavar="SELECTOR",
            help="Members, by label: 'region=eu,tier!=edge'.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    all_clusters: Annotated[
        bool, Option("--all-clusters", help="Every member, now and later.", rich_help_panel=_PANEL)
    ] = False
    policy: Annotated[
        str | None,
        Option(
            "--policy",
            metavar="FILE",
            help="A file with a placement, overrides and annotations.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    no_adopt: Annotated[
        bool,
        Option(
            "--no-adopt",
            help="Leave alone any object of the same name that a member already has.",
            rich_help_panel=_PANEL,
        ),
    ] = False


class InputFlags(NamedTuple):
    """The manifests that `apply` and `diff` read."""

    files: Annotated[
        list[str],
        Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="A file, a folder, or - for standard input. May be repeated.",
        ),
    ]
    recursive: Recursive = False
    namespace: Annotated[
        str | None,
        Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="For objects that name none. Default: the context's.",
        ),
    ] = None
