"""Three real clusters, a proxy in front of each, and controllers that see only the proxies."""

import json
import os
import shutil
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

from urllib3.exceptions import HTTPError

from federation.sandbox import Sandbox, host_and_members
from tests.chaos.proxy import Proxy
from tests.e2e.harness import SYSTEM, Fleet
from tests.e2e.harness.commands import ROOT

IDENTITY = "chaos"
LEASE_SECONDS = 5

_NAMED = {"PYTHONPATH": f"{ROOT / 'tests/chaos/startup'}{os.pathsep}{ROOT}"}

QUICK = {
    "leaderElect": {
        "leaseDuration": f"{LEASE_SECONDS}s",
        "renewDeadline": "4s",
        "retryPeriod": "500ms",
    },
    "clusterHealthCheck": {"period": "500ms", "timeout": "1500ms", "failureThreshold": 2},
    "deletionBudget": {"indirectRemovals": 1},
}

# With the bodies of writes, the log holds every version that an object has had.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "RequestResponse", "verbs": ["create", "update", "patch", "delete"]},
        {"level": "Metadata", "verbs": ["list", "watch", "deletecollection"]},
    ],
}


class Testbed:
    def __init__(self, fleet, stack, replicas):
        self.fleet = fleet
        self.host = fleet.host
        self.clusters = fleet.clusters
        self.replicas = [fleet.controller, *(fleet.new_controller() for _ in range(replicas - 1))]
        self.proxies = {
            name: stack.enter_context(Proxy(cluster.plane))
            for name, cluster in self.clusters.items()
        }
        self.counts = Counter()
        self.down = set()
        """The clusters and replicas that a fault has stopped or frozen."""
        self.crashed = set()
        """The clusters that have been killed, and so may have left a write out of their log."""
        self._journal = stack.enter_context((fleet.sandbox.folder / "journal.log").open("w", 1))
        self._kubeconfig = fleet.sandbox.folder / "kubeconfig-via-proxy"

    def set_up(self, config):
        host = self.host
        self.fleet.cli("install")
        host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": config | {"identity": IDENTITY}})
        server = self.proxies["host"].server
        kubeconfig = host.plane.credentials.kubeconfig(host.context, server, host.token)
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        self.keep_replicas_running()

    def join(self, name, labels, cluster=None):
        cluster = self.clusters[cluster or name]
        endpoint = self.proxies[cluster.name].server
        return self.fleet.join(name, cluster, endpoint=endpoint, labels=labels)

    def keep_replicas_running(self):
        """Restarts replicas as a kubelet would. One exits if it starts with the host down."""
        for replica in self.replicas:
            if not replica.pid and replica not in self.down:
                replica.start("--kubeconfig", self._kubeconfig, env=_NAMED, wait=False)
                self.note(f"replica {self.replicas.index(replica)} starts as pid/{replica.pid}")

    @property
    def serving(self):
        try:
            return all(replica.probe("/readyz") == 200 for replica in self.replicas)
        except HTTPError:
            return False

    def keep_evidence(self, folder):
        """Copies the logs out of the sandbox, which deletes its own."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        shutil.copy(self._journal.name, folder)
        for index, replica in enumerate(self.replicas):
            shutil.copy(replica.process.log, folder / f"replica{index}.log")
        for name, cluster in self.clusters.items():
            shutil.copy(cluster.plane.audit_log, folder / f"{name}-audit.log")
        return folder

    def note(self, text):
        print(clock(time.time()), text, file=self._journal)


def clock(seconds):
    """In UTC, as the audit logs and the controller's log have it."""
    return f"{time.strftime('%H:%M:%S', time.gmtime(seconds))}.{int(seconds % 1 * 1000):03}"


@contextmanager
def running_testbed(folder, config, replicas=1):
    """`config` goes into the KubeFedConfig. On any failure, the logs are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    policy = folder.absolute() / "audit-policy.json"
    policy.write_text(json.dumps(_AUDIT_POLICY))
    specs = host_and_members(
        2, audit=True, controllers=["namespace"], apiserver_flags=[f"--audit-policy-file={policy}"]
    )
    with ExitStack() as stack:
        fleet = Fleet(stack.enter_context(Sandbox.up(folder / "sandbox", specs)))
        testbed = Testbed(fleet, stack, replicas)
        try:
            testbed.set_up(config)
            yield testbed
        except BaseException as error:
            evidence = testbed.keep_evidence(folder / "evidence")
            error.add_note(f"the journal and all logs are in {evidence}")
            raise
