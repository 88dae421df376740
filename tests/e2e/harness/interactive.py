"""A command that runs on while the test acts: one that watches, waits or asks."""

import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.harness import eventually
from tests.e2e.harness.commands import FEDERATION, environment


class Running:
    def __init__(self, process, keyboard, log):
        self.process = process
        self._keyboard = keyboard
        self._log = log

    @property
    def output(self):
        """Both streams."""
        return self._log.read_text()

    def expect(self, text):
        def printed():
            assert text in self.output, self.output
            return True

        eventually(printed)

    def answer(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def finish(self):
        return self.process.wait(60)


@contextmanager
def running(fleet, *args):
    """Its standard input is a terminal."""
    keyboard, terminal = os.openpty()
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [*FEDERATION, *args],
            env=environment(fleet.kubeconfig),
            stdin=terminal,
            stdout=log,
            stderr=log,
            # A script's background job ignores SIGINT, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            yield Running(process, keyboard, Path(log.name))
        finally:
            process.kill()
            process.wait()
            os.close(keyboard)
            os.close(terminal)


def rows(text):
    """Each line as its words, by its first word."""
    return {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}
