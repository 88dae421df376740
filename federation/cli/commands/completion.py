from typing import Annotated, Literal

import typer
from typer.completion import get_completion_script  # type: ignore[attr-defined]

Shell = Literal["bash", "zsh", "fish", "powershell"]


def completion(shell: Annotated[Shell, typer.Argument(help="The shell to write it for.")]) -> None:
    """Print a shell completion script.

    Examples:
      source <(federation completion bash)
      federation completion fish > ~/.config/fish/completions/federation.fish
    """
    typer.echo(
        get_completion_script(
            prog_name="federation", complete_var="_FEDERATION_COMPLETE", shell=shell
        )
    )
