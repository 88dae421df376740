"""One cluster: a kube-apiserver and, if asked for, a kube-controller-manager."""

import json
import signal
import ssl
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from uuid import uuid4

from federation.sandbox import etcd
from federation.sandbox.credentials import CONTROLLER_MANAGER, ControlPlaneKeys
from federation.sandbox.processes import LOOPBACK, Process, reserve_port
from federation.sandbox.programs import program

DEFAULT_CONTROLLERS = (
    "namespace",
    "garbagecollector",
    "serviceaccount",
    "serviceaccount-token",
    "root-ca-cert-publisher",
    "clusterrole-aggregation",
    "pvc-protection",
    "pv-protection",
)

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver", CONTROLLER_MANAGER]},
        {"level": "Metadata"},
    ],
}


@dataclass(frozen=True)
class ClusterSpec:
    name: str
    version: str | None = None
    """Such as "1.31". By default, what KUBEBUILDER_ASSETS holds, or else the newest supported."""
    controllers: Sequence[str] = DEFAULT_CONTROLLERS
    """Names for kube-controller-manager's --controllers. With none, it is not started."""
    audit: bool = False
    apiserver_flags: Sequence[str] = ()
    """These come last, so they override the sandbox's own."""


class ControlPlane:
    """Its address and credentials stay the same through every stop, start and rebuild."""

    def __init__(self, state: Path, spec: ClusterSpec) -> None:
        self.spec = spec
        self.name = spec.name
        self.context = f"kind-{spec.name}"
        self.port = reserve_port()
        self.server = f"https://{LOOPBACK}:{self.port}"
        self._folder = state / spec.name
        self._folder.mkdir()
        self.credentials = ControlPlaneKeys(self._folder)
        self.audit_log = self._folder / "audit.log" if spec.audit else None
        self.apiserver = Process(state, f"{spec.name}-apiserver")
        self.controller_manager = Process(state, f"{spec.name}-controller-manager")
        self._etcd_prefix = uuid4()
        self._tls = ssl.create_default_context(cafile=self.credentials.ca_file)

    @property
    def pid(self) -> int | None:
        """The API server's, or None while it is stopped."""
        return self.apiserver.pid

    def start(self) -> None:
        """Starts whatever is not running, on the data it had, and returns when it is usable."""
        self.launch_apiserver()
        self.launch_controller_manager()
        self.wait_until_ready()

    def stop(self) -> None:
        """Stops it as a crash would: connections are reset, and new ones refused."""
        self.controller_manager.kill()
        self.apiserver.kill()

    def rebuild(self) -> None:
        """Starts it again empty, as a new cluster at the old address."""
        self.stop()
        self._etcd_prefix = uuid4()
        self.start()

    def freeze(self) -> None:
        """Connections stay open and new ones are accepted, but nothing is answered."""
        self.controller_manager.send(signal.SIGSTOP)
        self.apiserver.send(signal.SIGSTOP)

    def thaw(self) -> None:
        self.apiserver.send(signal.SIGCONT)
        self.controller_manager.send(signal.SIGCONT)

    # The three steps of `start`. Taking each step for all clusters starts them in parallel.

    def launch_apiserver(self) -> None:
        if self.apiserver.pid:
            return
        keys = self.credentials
        self.apiserver.start(
            [
                program("kube-apiserver", self.spec.version),
                f"--etcd-servers={etcd.URL}",
                f"--etcd-prefix=/{self._etcd_prefix}",
                f"--bind-address={LOOPBACK}",
                f"--advertise-address={LOOPBACK}",
                f"--secure-port={self.port}",
                "--endpoint-reconciler-type=none",  # An endpoint may not be on loopback.
                "--service-cluster-ip-range=10.96.0.0/16",
                # Without this, a webhook's Service IP is dialled, on this machine's real network.
                "--enable-aggregator-routing",
                f"--tls-cert-file={keys.serving_file}",
                f"--tls-private-key-file={keys.serving_file}",
                f"--client-ca-file={keys.ca_file}",
                f"--token-auth-file={keys.tokens_file}",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
                f"--service-account-key-file={keys.signing_key_file}",
                f"--service-account-signing-key-file={keys.signing_key_file}",
                "--allow-privileged",
                "--feature-gates=WatchList=false",  # It needs a newer etcd than conda-forge has.
                *self._audit_flags(),
                *self.spec.apiserver_flags,
            ]
        )

    def launch_controller_manager(self) -> None:
        if self.controller_manager.pid or not self.spec.controllers:
            return
        self._wait_for(self.apiserver, "/readyz")  # It gives up on an API server that is slow.
        keys = self.credentials
        kubeconfig = self._folder / "controller-manager.kubeconfig"
        kubeconfig.write_text(
            json.dumps(keys.kubeconfig(self.context, self.server, keys.controller_manager_token))
        )
        self.controller_manager.start(
            [
                program("kube-controller-manager", self.spec.version),
                f"--kubeconfig={kubeconfig}",
                f"--controllers={','.join(self.spec.controllers)}",
                f"--root-ca-file={keys.ca_file}",
                f"--service-account-private-key-file={keys.signing_key_file}",
                "--secure-port=0",  # No listener at all.
                "--leader-elect=false",
                "--kube-api-qps=200",
                "--kube-api-burst=400",
                "--horizontal-pod-autoscaler-sync-period=1s",
            ]
        )

    def wait_until_ready(self) -> None:
        self._wait_for(self.apiserver, "/readyz")
        for namespace in ("kube-system", "default"):
            self._wait_for(self.apiserver, f"/api/v1/namespaces/{namespace}")
        if "serviceaccount" in self.spec.controllers:
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            self._wait_for(self.controller_manager, account)

    def _audit_flags(self) -> list[str]:
        if not self.audit_log:
            return []
        policy = self._folder / "audit-policy.json"
        policy.write_text(json.dumps(_AUDIT_POLICY))
        return [
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=100000",  # In MB: never rotated, so readers can keep an offset.
        ]

    def _wait_for(self, process: Process, path: str) -> None:
        process.wait_until_ready(partial(self._serves, path))

    def _serves(self, path: str) -> bool:
        headers = {"Authorization": f"Bearer {self.credentials.controller_manager_token}"}
        try:
            with closing(HTTPSConnection(LOOPBACK, self.port, context=self._tls, timeout=5)) as api:
                api.request("GET", path, headers=headers)
                return api.getresponse().status == 200
        except (OSError, HTTPException):
            return False
