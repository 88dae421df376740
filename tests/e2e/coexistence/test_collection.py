"""The status of copies, brought back to the host."""

from tests.e2e.coexistence.templates import workload
from tests.e2e.harness import SYSTEM, cluster_entry, consistently, eventually, federated


def collect(fleet, type_name, setting="Enabled"):
    patch = {"spec": {"statusCollection": setting}}
    fleet.host.patch("FederatedTypeConfig", SYSTEM, type_name, patch)


def test_raw_status_is_collected_for_the_types_that_ask(fleet, namespace):
    def remote(cluster):
        return cluster_entry(fleet.host.get(app), cluster).get("remoteStatus")

    gate = {"name": "RawResourceStatusCollection", "configuration": "Enabled"}
    fleet.configure(featureGates=[gate])
    app = fleet.propagated(
        fleet.host.create(federated("Deployment", namespace, "app", workload("a")))
    )
    fleet.member1.update_status("Deployment", namespace, "app", {"replicas": 1})
    audit = fleet.member1.audit()
    for name in "deployments.apps", "configmaps":
        collect(fleet, name)
    eventually(lambda: remote("member1"), {"replicas": 1})

    fleet.member1.update_status("Deployment", namespace, "app", {"replicas": 2})
    eventually(lambda: remote("member1"), {"replicas": 2})
    assert remote("member2") is None
    assert audit.writes(namespace=namespace) == []

    # A kind without a status is no failure.
    fleet.propagated(fleet.host.create(federated("ConfigMap", namespace, "app")))
    collect(fleet, "deployments.apps", "Disabled")
    eventually(lambda: remote("member1"), None)


def test_services_report_to_a_federated_service_status(fleet, namespace):
    def collected():
        return fleet.host.get("FederatedServiceStatus", namespace, "app")

    status_type = {"group": "core.kubefed.io", "version": "v1alpha1", "scope": "Namespaced"}
    status_type |= {"kind": "FederatedServiceStatus", "pluralName": "federatedservicestatuses"}
    fleet.host.patch(
        "FederatedTypeConfig", SYSTEM, "services", {"spec": {"statusType": status_type}}
    )
    collect(fleet, "services")
    template = {"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}
    app = fleet.propagated(fleet.host.create(federated("Service", namespace, "app", template)))
    balancer = {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
    fleet.member2.update_status("Service", namespace, "app", balancer)

    member1 = {"clusterName": "member1", "status": {"loadBalancer": {}}}
    member2 = {"clusterName": "member2", "status": balancer}
    eventually(lambda: collected()["clusterStatus"], [member1, member2])
    assert collected()["metadata"]["ownerReferences"][0]["uid"] == app["metadata"]["uid"]

    audit = fleet.host.audit()
    fleet.controller.restart()
    consistently(lambda: audit.writes(resource="federatedservicestatuses"), [])

    fleet.host.patch(app, {"spec": {"placement": {"clusters": [{"name": "member2"}]}}})
    eventually(lambda: collected()["clusterStatus"], [member2])
