"""A `federation run` process."""

import json
import os
import signal
import subprocess

import psutil
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from federation.sandbox import Process, reserve_port
from tests.e2e.harness.commands import FEDERATION, environment
from tests.e2e.harness.fork_server import Fork
from tests.e2e.harness.objects import SYSTEM
from tests.e2e.harness.waiting import eventually


class _ForkableProcess(Process):
    """A Process that can also be started by the fork server, and is then not our child."""

    _fork = None

    def start(self, command, env=None):
        super().start(command, env)
        self._fork = None

    def fork(self, args, env):
        assert not self.pid, f"{self.name} is already running"
        streams, self._child = (os.devnull, self.log, self.log), None
        self._fork = Fork(args, env, self.log.parent, streams, pid_file=self._pid_file)
        eventually(lambda: self.pid or self._fork.poll() is not None)

    def send(self, number):
        super().send(number)
        if self._fork and number == signal.SIGSTOP:
            eventually(lambda: not (pid := self.pid) or psutil.Process(pid).status() == "stopped")

    def wait(self, timeout=60):
        if not self._fork:
            return super().wait(timeout)
        if (status := self._fork.poll(timeout)) is None:
            raise subprocess.TimeoutExpired(self.name, timeout)
        return status


class Controller:
    """Its addresses, `metrics_addr` and `healthz_addr`, stay the same across restarts."""

    def __init__(self, host, process):
        self.metrics_addr = f"127.0.0.1:{reserve_port()}"
        self.healthz_addr = f"127.0.0.1:{reserve_port()}"
        self.process = _ForkableProcess(process.log.parent, process.name)
        self.customised = False
        self._host = host
        self._meant_to_run = False
        self._log_offset = 0
        process.log.touch()

    @property
    def pid(self):
        """None unless it is running."""
        return self.process.pid

    @property
    def crashed(self):
        """Whether it exited without `stop`, `kill` or `wait`. That fails the test."""
        return self._meant_to_run and not self.pid

    def start(self, *flags, env=None, wait=True):
        """Waits for /readyz. Flags come last, so they can override --kubeconfig and --context."""
        args = [
            "run",
            *("--kubeconfig", self._host.kubeconfig, "--context", self._host.context),
            *("--metrics-addr", self.metrics_addr, "--healthz-addr", self.healthz_addr),
            *flags,
        ]
        if env:  # As in `commands.run`, variables need an interpreter of their own.
            self.process.start([*FEDERATION, *args], environment(self._host.kubeconfig, env))
        else:
            self.process.fork(args, environment(self._host.kubeconfig))
        self.customised = bool(flags or env)
        if wait:
            eventually(lambda: not self.pid or self.probe("/readyz") == 200)
            assert self.pid, f"the controller exited:\n{self.tail()}"
        self._meant_to_run = True
        return self

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.send(signal.SIGTERM)
        self.thaw()
        try:
            return self.wait()
        finally:
            self.process.kill()  # One that hangs fails this test, and not the later ones.

    def kill(self, release_lease=False):
        """SIGKILL. Its successor must wait for the Lease to run out, unless you release it."""
        self.process.send(signal.SIGKILL)
        self.wait()
        if release_lease:
            for lease in self._host.list("Lease", SYSTEM):
                self._host.delete(lease)

    def restart(self, *flags, **options):
        self.stop()
        return self.start(*flags, **options)

    def wait(self, timeout=60):
        """Waits for it to exit, and returns the exit status."""
        self._meant_to_run = False
        return self.process.wait(timeout)

    def freeze(self):
        self.process.send(signal.SIGSTOP)

    def thaw(self):
        self.process.send(signal.SIGCONT)

    def probe(self, path):
        """The HTTP status of /healthz or /readyz."""
        return _get(self.healthz_addr, path).status

    def metrics_text(self):
        return _get(self.metrics_addr, "/metrics").data.decode()

    def metrics(self):
        """Every sample, each with `name`, `labels` and `value`."""
        families = text_string_to_metric_families(self.metrics_text())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, /, **labels):
        """The sum of the samples with this name and these labels; 0 if there are none."""
        # The parser adds _total to the samples of a counter that was exposed without it.
        names = (name, f"{name}_total")
        samples = self.metrics()
        return sum(
            s.value for s in samples if s.name in names and labels.items() <= s.labels.items()
        )

    def output(self):
        """All that it printed during this test, across restarts."""
        with self.process.log.open("rb") as log:
            log.seek(self._log_offset)
            return log.read().decode(errors="replace")

    def logs(self, **fields):
        """This test's JSON log records that have these fields, such as `level="error"`."""
        lines = self.output().split("\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if fields.items() <= record.items()]

    def tail(self):
        return "\n".join(self.output().splitlines()[-60:])

    def forget_output(self):
        self._log_offset = self.process.log.stat().st_size


def _get(address, path):
    return urllib3.request("GET", f"http://{address}{path}", timeout=10, retries=False)
