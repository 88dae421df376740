"""The layout of --help."""

import re
import shutil
import sys
from typing import Any, Literal

import typer
from typer.main import get_command_name
from typer.models import CommandInfo, TyperInfo

from federation.cli.kubectl_flags import flags_of

_PANELS = {
    "Resources": "federate apply diff enable disable orphaning-deletion",
    "Seeing and steering": "status get wait doctor rollout approve keep",
    "Members": "join unjoin drain",
    "The control plane": "install run uninstall sandbox",
}
_PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names.split()}
_LAST_PANEL = "This program"
_COLUMNS_FOR_PANELS = 100


def markup_mode() -> Literal["rich"] | None:
    """Panels cut long option names short in a narrow terminal, and clutter a pipe."""
    roomy = shutil.get_terminal_size().columns >= _COLUMNS_FOR_PANELS
    return "rich" if sys.stdout.isatty() and roomy else None


def group_commands(app: typer.Typer) -> None:
    entries: list[CommandInfo | TyperInfo] = [*app.registered_commands, *app.registered_groups]
    for entry in entries:
        name = entry.name or get_command_name(getattr(entry.callback, "__name__", ""))
        entry.rich_help_panel = _PANEL_OF.get(name, _LAST_PANEL)
    order = [*_PANELS, _LAST_PANEL]
    app.registered_commands.sort(key=lambda command: order.index(str(command.rich_help_panel)))


def tidy(command: Any) -> None:
    """Keeps examples from being rewrapped, and flags from seeming to take a `<bool>`."""
    for flag in flags_of(command):
        flag.metavar = ""
    if markup_mode() is None:
        command.short_help = (command.help or "").partition("\n\n")[0]  # Or click truncates it.
        for part in ("help", "epilog"):
            if text := getattr(command, part):
                setattr(command, part, re.sub(r"(^|\n\n)(?=Example| +\S)", "\\1\b\n", text))
    for inner in getattr(command, "commands", {}).values():
        tidy(inner)
