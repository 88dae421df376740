"""Running programs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.e2e.harness import fork_server

FEDERATION = [sys.executable, "-m", "federation"]
ROOT = Path(__file__).parents[3]


def environment(kubeconfig, extra=None):
    """Ours, with no way to reach any cluster but through `kubeconfig`, and plain, wide output."""
    dropped = ("KUBERNETES_SERVICE_", "FORCE_COLOR", "GITHUB_ACTIONS")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    ours = {"KUBECONFIG": kubeconfig, "PYTHONPATH": ROOT, "COLUMNS": 200}
    return inherited | {name: str(value) for name, value in (ours | (extra or {})).items()}


def run(command, kubeconfig, *, input="", check=True, env=None, cwd=None, timeout=120):
    """Returns a CompletedProcess with text output. With `check`, a failure shows that output.

    A `federation` command is forked from a warm process, unless `env` is given: variables may
    change what is imported, or be read during an import.
    """
    __tracebackhide__ = True
    command = [str(word) for word in command]
    options = {"input": input, "env": environment(kubeconfig, env), "cwd": cwd, "timeout": timeout}
    if command[: len(FEDERATION)] == FEDERATION and not env:
        result = fork_server.run(command[len(FEDERATION) :], **options)
    else:
        result = subprocess.run(command, capture_output=True, text=True, **options)
    if check and result.returncode:
        raise AssertionError(
            f"{shlex.join(command)} exited with {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result
