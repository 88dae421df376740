"""Runs the `console` blocks of docs/tutorial.md in one shell, as a reader would."""

import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from federation.sandbox import down, program
from tests.e2e.harness.commands import FEDERATION, ROOT, environment

SEPARATOR = "--- end of command ---"


def tutorial_steps():
    """Each command, with the lines that the page shows below it."""
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S))
    return [step.partition("\n")[::2] for step in re.split(r"^\$ ", blocks, flags=re.M)[1:]]


def normalized(output):
    """Its lines, without column padding, ages and Kubernetes versions."""
    output = re.sub(r"\b((\d+m)?\d+s|\d+m|v1\.\d+\.\d+)\b", "*", output)
    lines = (line.split() for line in output.splitlines())
    return [" ".join(words) for words in lines if words]


@pytest.fixture
def shell(tmp_path_factory):
    """Runs a script in a home of its own, and returns its output. Stops what it leaves running."""
    home = tmp_path_factory.mktemp("tutorial")
    (home / "examples").symlink_to(ROOT / "examples")
    (home / "kubectl").symlink_to(program("kubectl"))
    (home / "federation").write_text(f'#!/bin/sh\nexec {shlex.join(FEDERATION)} "$@"\n')
    (home / "federation").chmod(0o755)
    variables = {
        "HOME": home,
        "PATH": f"{home}{os.pathsep}{os.environ['PATH']}",
        "XDG_STATE_HOME": home / ".local/state",
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
    }

    def run(script):
        with (home / "output").open("w") as output:
            process = subprocess.Popen(
                ["bash", "-c", script],
                cwd=home,
                env=environment(home / "no-kubeconfig", variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=280)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return (home / "output").read_text()

    yield run
    down(home / ".local/state/federation/sandbox")


def test_the_tutorial_works_as_written(shell, pytestconfig):
    if pytestconfig.option.kubeconfig:
        pytest.skip("needs a sandbox of its own")
    steps = tutorial_steps()
    assert steps
    script = ""
    for command, _ in steps:
        status = (
            1 if command.startswith("federation diff") else 0
        )  # 1 means that something differs.
        script += f"{command}\n[ $? = {status} ] || exit\necho '{SEPARATOR}'\n"

    *outputs, rest = shell(script).split(SEPARATOR)

    assert len(outputs) == len(steps), f"`{steps[len(outputs)][0]}` failed:\n{rest}"
    for (command, shown), output in zip(steps, outputs, strict=True):
        if shown:
            assert normalized(output) == normalized(shown), command
