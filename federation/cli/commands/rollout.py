from collections.abc import Callable
from typing import Annotated, NamedTuple

import typer

from federation.api.durations import seconds
from federation.cli.options import DryRun, HostFlags, Namespace, type_and_name
from federation.errors import UserError

Name = Annotated[str | None, typer.Argument(metavar="NAME", help="If not given after the type.")]

_PAUSED = "it is paused, so no member changes until you run `federation rollout resume`"
_MEMBER_TYPES = {"cluster", "member", "kfc", "kubefedcluster"}


class NamedResource(NamedTuple):
    type_: Annotated[str, typer.Argument(metavar="TYPE/NAME", help="Such as fdeploy/web.")]
    name: Name = None
    namespace: Namespace = None

    def parse(self) -> tuple[str, str, str | None]:
        return *type_and_name(self.type_, self.name), self.namespace


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Follow, pause, promote and undo changes.", no_args_is_help=True)
    for command in status, history, undo, promote:
        group.command()(command)
    for verb, summary in (
        (
            "pause",
            "Stop all writes and deletes for a resource, a namespace, a member or everything.",
        ),
        ("resume", "Lift a pause, or start a failed rollout again."),
    ):
        scopes = "fdeploy/web -n shop", "namespace/shop", "cluster/eu-1", "--all"
        examples = "".join(f"\n  federation rollout {verb} {scope}" for scope in scopes)
        group.command(verb, help=f"{summary}\n\nExamples:{examples}")(_switch(verb))
    app.add_typer(group, name="rollout")


async def status(
    host_flags: HostFlags,
    named: NamedResource,
    watch: Annotated[
        bool, typer.Option("--watch/--no-watch", "-w", help="Wait for the end.")
    ] = True,
    timeout: Annotated[str, typer.Option(help="How long to wait; 0 is for ever.")] = "0",
) -> None:
    """Follow a rollout until it ends. The exit status is 1 if it fails.

    Example:
      federation rollout status fdeploy/web -n shop --timeout 10m
    """
    import asyncio

    from federation.admin.resources import rollout
    from federation.cli import output

    wanted, limit = named.parse(), seconds(timeout)
    async with host_flags.connect() as host:
        cache, said = await rollout.cache_for(host, *wanted), ""
        try:
            async with asyncio.timeout(limit or None), cache.watching():
                while True:
                    line, done = rollout.progress(rollout.staged(cache).resource)
                    if line != said:
                        output.say(said := line)
                    if done or not watch:
                        return
                    await cache.changed()
        except TimeoutError:
            raise UserError(f"timed out after {timeout}; see `federation status`") from None


async def history(
    host_flags: HostFlags,
    named: NamedResource,
    revision: Annotated[int, typer.Option(min=0, help="Print this revision's content.")] = 0,
) -> None:
    """List the stored revisions, and where each runs.

    Example:
      federation rollout history fdeploy/web -n shop --revision 3
    """
    from federation.admin.manifests import to_yaml
    from federation.admin.resources import rollout
    from federation.cli import output

    wanted = named.parse()
    async with host_flags.connect() as host:
        typed = await rollout.load(host, *wanted)
        if revision:
            output.data(to_yaml([await rollout.content(host, typed, revision)]))
        else:
            headers = "REVISION", "GENERATION", "CREATED", "RESULT", "CLUSTERS"
            output.table(headers, rollout.history(typed.resource))


async def undo(
    host_flags: HostFlags,
    named: NamedResource,
    to_revision: Annotated[int, typer.Option(min=0, help="Default: the last good one.")] = 0,
    dry_run: DryRun = False,
) -> None:
    """Put the members on an earlier revision until the template or overrides are next edited.

    Example:
      federation rollout undo fdeploy/web -n shop --to-revision 3
    """
    from federation.admin.resources import rollout
    from federation.cli import output

    wanted = named.parse()
    async with host_flags.connect() as host:
        typed = await rollout.load(host, *wanted)
        number = await rollout.undo(host, typed, to_revision, dry_run)
        output.say(f"{typed.name} rolled back to revision {number}", output.dry_run_suffix(dry_run))
    if typed.paused:
        output.warn(_PAUSED)


async def promote(
    host_flags: HostFlags,
    named: NamedResource,
    wave: Annotated[str, typer.Option(help="Default: the one that holds the rollout up.")] = "",
    revision: Annotated[int, typer.Option(min=0, help="Refuse to promote any other.")] = 0,
    dry_run: DryRun = False,
) -> None:
    """Skip one wave of the current rollout, though it has not shown the revision to be good.

    Example:
      federation rollout promote fdeploy/web -n shop --wave canary --revision 4
    """
    from federation.admin.resources import rollout
    from federation.cli import output
    from federation.plan.truncate import short_list

    wanted = named.parse()
    async with host_flags.connect() as host:
        typed = await rollout.load(host, *wanted)
        number, skipped = await rollout.promote(host, typed, revision, wave, dry_run)
        members = short_list(sorted(skipped.members)) or "no member"
        text = f"{typed.name} revision {number} skips {skipped.name} ({members})"
        output.say(text, output.dry_run_suffix(dry_run))
    if typed.paused:
        output.warn(_PAUSED)


def _switch(verb: str) -> Callable[..., object]:
    async def command(
        host_flags: HostFlags,
        type_: Annotated[str | None, typer.Argument(metavar="TYPE/NAME")] = None,
        name: Name = None,
        everything: Annotated[bool, typer.Option("--all", help="The whole federation.")] = False,
        namespace: Namespace = None,
        dry_run: DryRun = False,
    ) -> None:
        from federation.admin.host.selection import locate
        from federation.admin.resources import pause
        from federation.cli import output

        if everything == bool(type_) or (everything and namespace):
            raise UserError("name one thing, such as fdeploy/web or namespace/shop, or give --all")
        async with host_flags.connect() as host:
            if not type_:
                what = "the federation"
                changed = await pause.set_federation_paused(host, verb == "pause", dry_run)
            else:
                kind, name = type_and_name(type_, name)
                if kind.lower() in _MEMBER_TYPES:
                    resource_type, obj = await pause.read_member(host, name)
                else:
                    resource_type, obj = await locate(host, kind, name, namespace)
                act = pause.pause if verb == "pause" else pause.resume
                what = f"{resource_type.kind}/{name}"
                changed = await act(host, resource_type, obj, dry_run)
        if not changed:
            raise UserError(f"{what} is {'already' if verb == 'pause' else 'not'} paused")
        output.say(f"{what} {verb}d{output.dry_run_suffix(dry_run)}")

    return command
