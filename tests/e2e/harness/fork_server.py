"""Runs `federation` commands in forks of a process that has already imported them.

Most of a short command's CPU goes into imports, and the suite runs many hundreds of commands. Each
still gets a process, an environment and streams of its own, and exits in the ordinary way.
"""

import gc
import json
import math
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_PRELOADED = "federation.cli", "federation.admin"
_STREAMS = "stdin", "stdout", "stderr"
# A fork keeps its server's hash seed. Servers take turns, so that output which depends on the
# order of a set still differs between two runs of a command.
_SERVERS = 2
_idle = deque()


def run(args, *, input, env, cwd, timeout):
    """Like `subprocess.run` of `federation ARGS`, with its output captured as text."""
    server = _idle.popleft() if len(_idle) >= _SERVERS else _start_server(env)
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in _STREAMS)
        stdin.write_text(input or "")
        cwd = str(Path(cwd or ".").resolve())
        request = {"args": args, "env": env, "cwd": cwd, "folder": folder, "timeout": timeout}
        print(json.dumps(request), file=server.stdin, flush=True)
        reply = server.stdout.readline()
        assert reply, "the fork server exited; see its error in the captured stderr"
        _idle.append(server)
        command, output = ["federation", *args], (stdout.read_text(), stderr.read_text())
    if int(reply) == -signal.SIGALRM:
        raise subprocess.TimeoutExpired(command, timeout, *output)
    return subprocess.CompletedProcess(command, int(reply), *output)


def _start_server(env):
    """It exits when this process does, since that closes its standard input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = env | {"KUBECONFIG": os.devnull}
    return subprocess.Popen([sys.executable, "-P", __file__], env=env, text=True, **pipes)


def _serve():
    """Answers each request with an exit status. In a fork, it returns the request instead."""
    with os.fdopen(os.dup(0)) as requests, os.fdopen(os.dup(1), "w") as replies:
        _redirect(1, os.devnull)
        _preload()
        for line in requests:
            if not (pid := os.fork()):
                return json.loads(line)
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), file=replies, flush=True)
    sys.exit()


def _preload():
    for package in _PRELOADED:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    with suppress(SystemExit):
        _federation(["--version"])  # typer imports more as it builds the commands.
    sys.stdout.flush()
    gc.freeze()  # Otherwise a fork's first full collection would copy every page.


def _run_in_fork(args, env, cwd, folder, timeout):
    signal.alarm(math.ceil(timeout))
    for number, name in enumerate(_STREAMS):
        _redirect(number, Path(folder, name))
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    _federation(args)


def _redirect(number, path):
    with Path(path).open("ab" if number else "rb") as file:
        os.dup2(file.fileno(), number)


def _federation(args):
    sys.argv[1:] = args
    runpy.run_module("federation", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _run_in_fork(**_serve())
