import traceback
from typing import Annotated

import typer

from federation.cli.options import AllowedPlugins, HostFlags
from federation.cli.placement_options import InputFlags, PlacementFlags
from federation.errors import UserError

_DIFFERS, _FAILED = 1, 2


def diff(
    host_flags: HostFlags,
    inputs: InputFlags,
    placement: PlacementFlags,
    full: Annotated[
        bool, typer.Option("--full", help="Also print new objects whole, and the host's side.")
    ] = False,
    plugins: AllowedPlugins = None,
) -> None:
    """Show what `federation apply` would do in each member.

    Exits with 0 if nothing would change, 1 if something would, and 2 on any
    error, such as a member that cannot be asked or would refuse an object.

    Examples:
      federation diff -f app/ --selector region=eu
      federation diff -f relabelled-cluster.yaml
    """
    from federation.admin.diff.changes import Action
    from federation.admin.diff.run import run_diff
    from federation.admin.federate.sources import from_files
    from federation.admin.host import Host
    from federation.cli import diff_view, output
    from federation.cli.applying import read_input

    async def run(host: Host) -> int:
        with output.progress("Asking the host and the members"):
            bundle = await from_files(host, manifests, options)
            result = await run_diff(host, bundle)
        for notice in bundle.notices:
            output.note(notice)
        diff_view.show(result, full)
        diff_view.show_remarks(result.risks)
        members = result.members
        for member, error in members.errors.items():
            output.error(f"{member} could not be asked: {error}")
        actions = {change.action for changes in members.values.values() for change in changes}
        if members.errors or Action.FAIL in actions:
            return _FAILED
        return _DIFFERS if actions or any(step.changes for step in result.steps) else 0

    # An uncaught failure would exit with 1, which here means "there is a difference".
    status = _FAILED
    try:
        manifests, options = read_input(inputs, placement)
        status = host_flags.run(run, plugins)
    except UserError as error:
        output.error(str(error))
    except BrokenPipeError:
        raise  # Typer ends quietly with 1, and only a difference is printed.
    except Exception:
        traceback.print_exc()
    raise typer.Exit(status)
