"""What end-to-end tests are written with. It shares no client code with the product.

    from tests.e2e.harness import eventually, federated

    def test_drift_is_repaired(fleet, namespace):
        app = fleet.host.create(federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}))
        fleet.propagated(app)
        fleet.member1.patch("ConfigMap", namespace, "app", {"data": {"k": "drift"}})
        eventually(lambda: fleet.member1.get("ConfigMap", namespace, "app")["data"], {"k": "v"})

Fixtures, in conftest.py: `fleet`, `namespace`, `enable`, `limit_rights`, `clusters`,
`private_fleet`, `module_fleet`.

    fleet.py        Fleet: host, member1, member2, controller, cli, propagated, join, ...
    cluster.py      Cluster: create, get, patch, ..., kubectl, audit, stop, freeze, ...
    controller.py   Controller: start, stop, kill, logs, metric, ...
    audit.py        what an API server was asked, and by whom
    objects.py      federated, plain, condition, cluster_entry, standing, unique, small patches
    webhook.py      webhook, with the answers refuse, mutate and Gate
    waiting.py      eventually, consistently
    interactive.py  running: a command that watches, waits or asks while the test acts
    workloads.py    a Deployment, and the status that its pods would cause
    fork_server.py  starts commands and controllers without importing everything again

Other programs come from `federation.sandbox.conda_program("helm", "kubernetes-helm")`.
"""

from tests.e2e.harness.audit import CLI, CONTROLLER
from tests.e2e.harness.cluster import ApiError, Cluster
from tests.e2e.harness.controller import Controller
from tests.e2e.harness.fleet import Fleet, dead_endpoint
from tests.e2e.harness.objects import (
    MANAGED,
    STAMP,
    SYSTEM,
    annotated,
    cluster_entry,
    condition,
    federated,
    labelled,
    placed_in,
    plain,
    standing,
    unique,
)
from tests.e2e.harness.waiting import consistently, eventually
from tests.e2e.harness.webhook import Gate, mutate, refuse, webhook

__all__ = [
    "CLI",
    "CONTROLLER",
    "MANAGED",
    "STAMP",
    "SYSTEM",
    "ApiError",
    "Cluster",
    "Controller",
    "Fleet",
    "Gate",
    "annotated",
    "cluster_entry",
    "condition",
    "consistently",
    "dead_endpoint",
    "eventually",
    "federated",
    "labelled",
    "mutate",
    "placed_in",
    "plain",
    "refuse",
    "standing",
    "unique",
    "webhook",
]
