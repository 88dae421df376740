"""Runs a demo's commands against its three clusters, prints them, and checks their effect."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from federation.cli.output import error, say, styled
from federation.errors import UserError
from federation.sandbox import program

ROOT = Path(__file__).parents[1]
REGIONS = {"member1": "eu", "member2": "us"}
CLUSTERS = ["host", *REGIONS]
FEDERATION = [sys.executable, "-m", "federation"]
_CHECK_SECONDS = 60


@dataclass(frozen=True)
class Shell:
    kubeconfig: Path
    """Its current context is the host's."""
    contexts: Mapping[str, str]
    """By the names in CLUSTERS."""

    @property
    def environment(self) -> dict[str, str]:
        cache = self.kubeconfig.with_name("kubectl-cache")
        return os.environ | {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(cache)}

    def step(self, title: str) -> None:
        say()
        say(styled(title, "bold cyan"))

    def federation(self, arguments: str, *, quiet: bool = False) -> str:
        return self.show("federation", FEDERATION, arguments, quiet=quiet)

    def kubectl(self, cluster: str, arguments: str, *, quiet: bool = False) -> str:
        context = "" if cluster == "host" else f"--context {self.contexts[cluster]} "
        return self.show("kubectl", [str(program("kubectl"))], context + arguments, quiet=quiet)

    def show(self, name: str, command: list[str], arguments: str, *, quiet: bool = False) -> str:
        """Prints a command as a user would type it and, unless quiet, what it says."""
        say(styled("  $ ", "dim"), styled(f"{name} {arguments}", "bold"))
        said = self.run(*command, *shlex.split(arguments))
        for line in [] if quiet else said.splitlines():
            say(f"    {line}")
        return said

    def run(self, *command: str | Path) -> str:
        """Returns its stdout, or raises UserError with its stderr."""
        done = subprocess.run(
            command, env=self.environment, cwd=ROOT, capture_output=True, text=True
        )
        if done.returncode:
            raise UserError(f"{shlex.join(map(str, command))} failed: {done.stderr.strip()}")
        return done.stdout

    def read(self, cluster: str, what: str, path: str = ".metadata.name") -> str:
        """One field, as in `read("member1", "-n shop deploy/web", ".spec.replicas")`.

        It is empty if the field or the object is missing.
        """
        flags = f"--context={self.contexts[cluster]}", "--ignore-not-found"
        return self.run(program("kubectl"), "get", *what.split(), *flags, f"-ojsonpath={{{path}}}")

    def everywhere(self, what: str, path: str = ".metadata.name") -> list[str]:
        """The field in each member."""
        return [self.read(member, what, path) for member in REGIONS]

    def check(self, claim: str, probe: Callable[[], object], expected: object) -> None:
        """Waits for the claim to come true. If it does not, the demo fails."""
        deadline = time.monotonic() + _CHECK_SECONDS
        while (found := probe()) != expected:
            if time.monotonic() > deadline:
                raise UserError(f"not true: {claim}; expected {expected!r}, found {found!r}")
            time.sleep(0.1)
        say(styled("  ok ", "bold green"), claim)

    def join(self, endpoint: Callable[[str], str] | None = None) -> None:
        """Joins both members. Given `endpoint`, a member's address, it can be run again."""
        for member, region in REGIONS.items():
            flags = f"--cluster-context {self.contexts[member]} --label region={region}"
            if endpoint:
                flags += f" --endpoint={endpoint(member)} --error-on-existing=false"
            self.federation(f"join {member} {flags}", quiet=True)

    def check_members_ready(self) -> None:
        ready = '.items[*].status.conditions[?(@.type=="Ready")].status'
        self.check(
            "both members are ready",
            lambda: self.read("host", "-A kubefedclusters", ready),
            "True True",
        )


def as_program(action: Callable[[], None]) -> None:
    """A failure is one line, and a signal unwinds the stack so that the clusters are removed."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        action()
    except UserError as failure:
        error(str(failure))
        sys.exit(1)
