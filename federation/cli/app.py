"""The entry points. They register the commands, and print a failure as one line."""

import importlib
import os
import pkgutil
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer.main import get_command

from federation.cli import commands, flag_groups, helptext, kubectl_flags
from federation.cli.commands.version import version
from federation.errors import UserError


def _show_version(asked: bool) -> None:
    if asked:
        version()
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep Kubernetes objects in step across clusters."""


def build() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=helptext.markup_mode(),
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "register"):
            module.register(app)
        else:
            app.command()(getattr(module, name))
    for group in (app, *(each.typer_instance for each in app.registered_groups)):
        for command in group.registered_commands if group else ():
            command.callback = command.callback and flag_groups.expand(command.callback)
    helptext.group_commands(app)
    return app


def main() -> None:
    as_plugin = Path(sys.argv[0]).stem == "kubectl-federation"
    try:
        command = get_command(build())
        helptext.tidy(command)
        arguments = kubectl_flags.translate(command, sys.argv[1:])
        command(arguments, prog_name="kubectl federation" if as_plugin else "federation")
    except UserError as error:
        from federation.cli import output

        output.error(" ".join(str(error).splitlines()))
        sys.exit(1)


def complete_for_kubectl() -> None:
    """kubectl passes the words so far, and expects fish-style completions, then a directive."""
    *typed, last = sys.argv[1:] or [""]
    os.environ.update(
        _FEDERATION_COMPLETE="complete_fish",
        _TYPER_COMPLETE_FISH_ACTION="get-args",
        _TYPER_COMPLETE_ARGS=f"{shlex.join(['federation', *typed])} {last and shlex.quote(last)}",
    )
    with suppress(SystemExit):
        build()(prog_name="federation")
    print(":0")  # Offer file names if there is nothing else.
