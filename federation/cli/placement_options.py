"""Options of the commands that wrap ordinary objects in federated resources."""

from functools import partial
from typing import Annotated, NamedTuple

from typer import Option

from federation.cli.options import Recursive

_PANEL = "Placement (default: as stored; a new object follows its neighbours)"
_option = partial(Option, rich_help_panel=_PANEL)


class PlacementFlags(NamedTuple):
    clusters: Annotated[
        list[str] | None, _option("--clusters", metavar="NAME,...", help="Members, by name.")
    ] = None
    selector: Annotated[
        str | None,
        _option(
            "--selector", metavar="SELECTOR", help="Members, by label: 'region=eu,tier!=edge'."
        ),
    ] = None
    all_clusters: Annotated[
        bool, _option("--all-clusters", help="Every member, now and later.")
    ] = False
    policy: Annotated[
        str | None,
        _option(
            "--policy", metavar="FILE", help="A file with a placement, overrides and annotations."
        ),
    ] = None
    no_adopt: Annotated[
        bool,
        _option(
            "--no-adopt", help="Leave alone any object of the same name that a member already has."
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
