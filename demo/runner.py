"""Starts three clusters, runs a demo on them, and takes them down again.

A demo is a function that takes a Shell, in a module that ends with `run_demo(function)`. It begins
with the members joined and the controller running.
"""

import argparse
import os
import platform
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from demo import kind
from demo.shell import CLUSTERS, FEDERATION, REGIONS, Shell, as_program
from federation.cli.output import say, styled
from federation.errors import UserError
from federation.sandbox import Process, Sandbox, host_and_members, reserve_port

_LOG_LINES = 15


def run_demo(demo: Callable[[Shell], None]) -> None:
    parser = argparse.ArgumentParser(description=demo.__doc__)
    parser.add_argument("--kind", action="store_true", help="use kind even if a sandbox can run")
    on_kind = parser.parse_args().kind or not _sandbox_can_run()
    as_program(lambda: _run(demo, on_kind))


def _sandbox_can_run() -> bool:
    downloadable = (sys.platform, platform.machine()) == ("linux", "x86_64")
    return downloadable or bool(os.environ.get("KUBEBUILDER_ASSETS"))


def _run(demo: Callable[[Shell], None], on_kind: bool) -> None:
    where = "with kind" if on_kind else "(real API servers; no nodes, so no pod will run)"
    say(styled(f"Starting a host and two members {where}", "bold cyan"))
    with _clusters(on_kind) as (shell, controller):
        shell.federation("install", quiet=True)
        shell.join()
        say(styled("  $ ", "dim"), styled("federation run &", "bold"))
        ports = [f"--{use}-addr=127.0.0.1:{reserve_port()}" for use in ("metrics", "healthz")]
        controller.start([*FEDERATION, "run", *ports], shell.environment)
        try:
            shell.check_members_ready()
            demo(shell)
        except UserError:
            say("The controller's log ends with:", stderr=True)
            for line in controller.log.read_text().splitlines()[-_LOG_LINES:]:
                say(line, stderr=True)
            raise
        finally:
            controller.kill()
    say()
    say(styled("Every check passed, and the clusters are gone.", "bold green"))
    activate = shlex.quote(os.path.relpath(Path(sys.executable).with_name("activate")))
    say("For clusters that stay up, to play with kubectl:")
    say(styled("  make kind" if on_kind else f"  . {activate} && federation sandbox up", "bold"))


@contextmanager
def _clusters(on_kind: bool) -> Iterator[tuple[Shell, Process]]:
    with tempfile.TemporaryDirectory(prefix="federation-demo-") as name:
        folder = Path(name)
        # Even without clusters, a sandbox sees to it that the controller ends with us.
        specs = [] if on_kind else host_and_members(len(REGIONS))
        with Sandbox.up(folder / "sandbox", specs) as sandbox:
            controller = sandbox.process("controller")
            if on_kind:
                with kind.Clusters("federation-demo", folder).temporary() as shell:
                    yield shell, controller
            else:
                contexts = {cluster: sandbox[cluster].context for cluster in CLUSTERS}
                yield Shell(sandbox.kubeconfig, contexts), controller
