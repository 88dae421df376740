import typer

from federation import __version__


def version() -> None:
    """Print the version.

    Example:
      federation version
    """
    typer.echo(f"federation version: {__version__}")
