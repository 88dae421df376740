"""Runs `federation` commands in forks of a process that has already imported them.

Most of a short command's CPU goes into imports, and the suite runs many hundreds of commands. Each
still gets a process, an environment and streams of its own, and exits in the ordinary way.
"""

import fcntl
import gc
import json
import math
import os
import pkgutil
import runpy
import selectors
import signal
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_PRELOADED = "federation.cli", "federation.admin", "federation.manager"
# A fork keeps its server's hash seed. Servers take turns, so that output which depends on the
# order of a set still differs between two runs of a command.
_SERVERS = 2
_idle = deque()


class Fork:
    """A running `federation ARGS`. It has a server to itself until `poll` has seen it exit.

    `streams` are the paths of its stdin, stdout and stderr. It gets SIGALRM after `timeout`. With
    a `pid_file`, it locks and fills that as a sandbox's Process would.
    """

    def __init__(self, args, env, cwd, streams, timeout=0, pid_file=None):
        self._server = _idle.popleft() if len(_idle) >= _SERVERS else _start_server(env)
        self._status = None
        request = [args, env, Path(cwd or ".").resolve(), streams, timeout, pid_file]
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)

    def poll(self, timeout=0):
        """The exit status, or None if it still runs after that many seconds."""
        if self._status is None:
            with selectors.DefaultSelector() as selector:
                selector.register(self._server.stdout, selectors.EVENT_READ)
                if selector.select(timeout):
                    reply = self._server.stdout.readline()
                    assert reply, "the fork server exited; its error is in the captured stderr"
                    self._status = int(reply)
                    _idle.append(self._server)
        return self._status


def run(args, *, input, env, cwd, timeout):
    """Like `subprocess.run` of `federation ARGS`, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = stdin, stdout, stderr = [Path(folder, name) for name in ("in", "out", "err")]
        stdin.write_text(input or "")
        status = Fork(args, env, cwd, streams, timeout).poll(timeout=None)
        command, output = ["federation", *args], (stdout.read_text(), stderr.read_text())
    if status == -signal.SIGALRM:
        raise subprocess.TimeoutExpired(command, timeout, *output)
    return subprocess.CompletedProcess(command, status, *output)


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


def _run_in_fork(args, env, cwd, streams, timeout, pid_file):
    signal.alarm(math.ceil(timeout))
    for number, path in enumerate(streams):
        _redirect(number, path)
    if pid_file:
        os.setsid()
        locked = os.open(pid_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        fcntl.flock(locked, fcntl.LOCK_EX)
        os.write(locked, str(os.getpid()).encode())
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
    _run_in_fork(*_serve())
