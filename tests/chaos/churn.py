"""Namespaces, resources and members come and go under new names, and nothing may pile up."""

import argparse
import itertools
import shutil
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path
from random import Random
from statistics import median

import psutil

from tests.chaos import model
from tests.chaos.testbed import running_testbed
from tests.e2e.harness import federated

_KINDS = "ConfigMap", "Secret", "Deployment"
_RESOURCES = 60
_NAMESPACE_SECONDS = 20
_MEMBER_SECONDS = 15
_SAMPLE_SECONDS = 5
_PARTS = 6
# How far the last part's median may lie above the second's. The first is the warming up.
_TOLERANCE = {"memory (MiB)": 1.05, "tasks": 1.1, "sockets": 1.25, "metric series": 1.05}


class _Churn:
    def __init__(self, testbed):
        self._testbed = testbed
        self._random = Random(0)
        self._numbers = itertools.count()
        self._namespaces = deque()
        self._resources = deque()
        self._guest = None
        self.counts = Counter()

    def replace_member(self):
        """member2's cluster leaves, and joins again under a new name."""
        if self._guest:
            self._testbed.fleet.unjoin(self._guest)
        self._guest = f"guest-{next(self._numbers)}"
        self._testbed.join(self._guest, {}, cluster="member2")
        self.counts["members"] += 1

    def replace_namespace(self):
        """Adds a namespace for new resources, and deletes the oldest once it has none."""
        self._namespaces.append(self._testbed.fleet.new_namespace())
        self.counts["namespaces"] += 1
        while self._namespaces[0] not in (self._namespaces[-1], *self._namespaces_in_use()):
            self._testbed.host.delete("Namespace", self._namespaces.popleft())

    def replace_resource(self):
        kind, name = self._random.choice(_KINDS), f"r{next(self._numbers)}"
        resource = federated(
            kind, self._namespaces[-1], name, model.template(kind, name), selector={}
        )
        self._resources.append(self._testbed.host.create(resource))
        self.counts["resources"] += 1
        if len(self._resources) > _RESOURCES:
            self._testbed.host.delete(self._resources.popleft())

    def edit_resource(self):
        resource = self._random.choice(self._resources)
        body = model.template(model.key_of(resource)[0], f"v{next(self._numbers)}")
        self._testbed.host.patch(resource, {"spec": {"template": body}})
        self.counts["edits"] += 1

    def confirm_propagation(self):
        for resource in self._resources:
            self._testbed.fleet.propagated(resource)

    def _namespaces_in_use(self):
        return {resource["metadata"]["namespace"] for resource in self._resources}


def _sample(controller):
    process, metrics = psutil.Process(controller.pid), controller.metrics()
    (tasks,) = (sample.value for sample in metrics if sample.name == "federation_tasks")
    return {
        "memory (MiB)": process.memory_info().rss / 2**20,
        "tasks": tasks,
        "sockets": len(process.net_connections("tcp")),
        "metric series": len(metrics),
    }


def churn(folder, minutes):
    """Returns what was done, and for each measure its median in each part of the run."""
    with running_testbed(folder, {}) as testbed:
        for name in ("host", "member1"):
            testbed.join(name, {})
        work, samples = _Churn(testbed), []
        periods = {
            work.replace_member: _MEMBER_SECONDS,
            work.replace_namespace: _NAMESPACE_SECONDS,
            work.replace_resource: 1,
            work.edit_resource: 1,
            lambda: samples.append(_sample(testbed.fleet.controller)): _SAMPLE_SECONDS,
        }
        started = time.monotonic()
        for second in range(minutes * 60):
            time.sleep(max(started + second - time.monotonic(), 0))
            for step, period in periods.items():
                if second % period == 0:
                    step()
            if second % 60 == 59:
                print(f"minute {second // 60 + 1}: {samples[-1]}", flush=True)
        work.confirm_propagation()
    size = len(samples) // _PARTS
    parts = [samples[n * size : (n + 1) * size] for n in range(_PARTS)]
    medians = {name: [median(s[name] for s in part) for part in parts] for name in _TOLERANCE}
    return work.counts, medians


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos.churn", description=__doc__)
    parser.add_argument("--minutes", type=int, default=30, help="default: %(default)s")
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("--minutes must be at least 1")
    folder = Path(tempfile.mkdtemp(prefix="federation-churn-"))
    counts, medians = churn(folder, minutes)
    shutil.rmtree(folder)
    print(dict(counts))
    for name, values in medians.items():
        print(f"{name:15}", *(f"{value:8.1f}" for value in values))
    if growing := [n for n, values in medians.items() if values[-1] > values[1] * _TOLERANCE[n]]:
        sys.exit(f"FAILED: still growing: {', '.join(growing)}")
    print("All level.")


if __name__ == "__main__":
    main()
