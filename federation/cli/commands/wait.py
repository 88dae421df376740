from typing import Annotated

import typer

from federation.api.durations import seconds
from federation.cli.options import HostFlags, Resources, SearchFlags, Timeout
from federation.errors import UserError

_MOST_RESOURCES = 20
_MOST_REASONS = 10


async def wait(
    host_flags: HostFlags,
    words: Resources = None,
    *,
    search: SearchFlags,
    ready: Annotated[
        bool, typer.Option("--ready", help="Wait for Ready too, and fail as soon as one stalls.")
    ] = False,
    timeout: Timeout = "5m",
) -> None:
    """Wait until resources have propagated at their current generation.

    If they do not, say which members lag and why, and exit with 1.

    \b
    federation wait deploy/web configmap/settings -n shop
    federation wait -n shop -l app=shop --ready --timeout 10m
    """
    from federation.admin.host.selection import select
    from federation.admin.resources import wait as waiting
    from federation.cli import output

    limit = seconds(timeout)
    async with host_flags.connect() as host:
        selections = await select(host, words or (), *search)
        with output.progress("Waiting") as update:
            results = await waiting.wait(host, selections, ready, limit, update)
    for each in (each for each in results if each.done):
        name = each.typed.full_name if search.all_namespaces else each.typed.name
        nowhere = "" if each.typed.status.clusters else ", but it is placed in no member"
        output.say(f"{name} ", output.styled(each.state, "green"), nowhere)
    stalled = [each for each in results if each.state == "stalled"]
    if not (behind := stalled or [each for each in results if not each.done]):
        return
    for each in behind[:_MOST_RESOURCES]:
        output.say(f"{each.typed.full_name} ", output.styled(each.state, "red"), stderr=True)
        for reason in each.reasons[:_MOST_REASONS]:
            output.say(f"  {reason}", stderr=True)
        if more := each.reasons[_MOST_REASONS:]:
            output.say(f"  and {len(more)} more", stderr=True)
    goal = "ready" if ready else "propagated"
    outcome = "stalled" if stalled else f"not {goal} after {timeout}"
    command_ = (
        f"status {behind[0].typed.full_name}" if behind[0].typed.resource.observed else "doctor"
    )
    raise UserError(f"{len(behind)} of {len(results)} {outcome}; see `federation {command_}`")
