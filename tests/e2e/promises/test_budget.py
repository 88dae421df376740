"""The deletion budget: one slip must not empty a cluster."""

import pytest

from tests.e2e.harness import (
    MANAGED,
    SYSTEM,
    annotated,
    consistently,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
)

APPROVE = "federation.k8s.io/approve-removals"


class Slip:
    """ConfigMaps that are in member1 for as long as it has a certain label."""

    def __init__(self, fleet, namespace):
        self.fleet, self.namespace, self.member = fleet, namespace, fleet.member1
        self.relabel("yes")

    def relabel(self, value):
        self.fleet.patch_member("member1", labelled(self.namespace, value))

    def resource(self, name, kind="ConfigMap", template=None):
        return federated(kind, self.namespace, name, template, selector={self.namespace: "yes"})

    def place(self, count):
        return self.fleet.propagate(*(self.resource(f"app-{n}") for n in range(count)))

    def copies(self):
        return len(self.member.list("ConfigMap", self.namespace, labelSelector=MANAGED))

    def held(self):
        return self.fleet.host.get("KubeFedCluster", SYSTEM, "member1")["status"].get(
            "heldRemovals"
        )

    def wait_held(self, count):
        eventually(lambda: self.held()["count"], count)
        return self.held()["token"]

    def approve(self, token):
        self.fleet.patch_member("member1", annotated(APPROVE, token))


@pytest.fixture
def slip(fleet, namespace):
    return Slip(fleet, namespace)


def test_a_slip_is_held_told_of_and_undone_with_nothing_touched(fleet, namespace, slip):
    resources = slip.place(26)
    other = fleet.propagate(federated("Secret", namespace, "other"))
    audit = fleet.member1.audit()
    slip.relabel("typo")

    slip.wait_held(26)
    assert (
        "federation approve"
        in fleet.cluster_status(resources[0], "member1", "RemovalHeld")["message"]
    )
    assert fleet.controller.metric("federation_held_removals", cluster="member1") == 26
    member = fleet.host.get("KubeFedCluster", SYSTEM, "member1")
    eventually(lambda: "26 removals" in str(fleet.host.events(member)["RemovalsHeld"]))

    # Creates, updates and explicit orders go on meanwhile.
    fleet.propagate(federated("Secret", namespace, "new"))
    fleet.propagated(fleet.host.patch(other, {"spec": {"template": {"data": {"k": "dg=="}}}}))
    fleet.host.delete(other, wait=True)

    slip.relabel("yes")
    eventually(slip.held, None)
    for resource in resources:
        fleet.propagated(resource)
    assert audit.writes(resource="configmaps", namespace=namespace) == []

    # One fewer is within the budget.
    fleet.host.delete(resources[0], wait=True)
    fleet.controller.restart()
    slip.relabel("typo")
    eventually(slip.copies, 0)
    fleet.controller.stop()  # The next test gets a whole budget.


def test_a_hold_outlasts_restarts_and_an_approval_is_for_exactly_that_set(fleet, namespace, slip):
    resources = slip.place(5)
    fleet.controller.stop()
    fleet.configure(deletionBudget={"indirectRemovals": 3})
    slip.relabel("typo")
    fleet.controller.start()
    first = slip.wait_held(5)

    # Explicit orders shrink the set to within the limit, which must not end the hold.
    fleet.cluster_status(resources[1], "member1", "RemovalHeld")
    fleet.host.delete(resources[0], wait=True)
    fleet.propagated(fleet.host.patch(resources[1], placed_in()))
    second = slip.wait_held(3)
    slip.approve(first)
    fleet.controller.stop()
    audit = fleet.host.audit()
    fleet.controller.start()
    fleet.propagate(federated("Secret", namespace, "sign-of-life"))
    consistently(lambda: (slip.copies(), slip.held()), (3, {"count": 3, "token": second}))
    assert audit.writes(resource="kubefedclusters") == []

    slip.approve(second)
    eventually(lambda: (slip.copies(), slip.held()), (0, None))


def test_a_namespaces_placement_cannot_take_a_volume_claim_unasked(fleet, namespace, slip, enable):
    enable("persistentvolumeclaims")
    claim = "PersistentVolumeClaim", namespace, "data"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    data = fleet.propagate(slip.resource("data", claim[0], {"spec": spec}))
    # The sandbox runs no controller that would take this finalizer off.
    fleet.member1.patch(*claim, {"metadata": {"finalizers": None}})

    placed = fleet.host.patch("FederatedNamespace", namespace, namespace, placed_in("member2"))
    token = slip.wait_held(1)
    fleet.cluster_status(data, "member1", "RemovalHeld")
    fleet.cluster_status(placed, "member1", "WaitingForRemoval")
    assert (
        fleet.member1.standing(*claim)
        == fleet.member1.standing("Namespace", namespace)
        == "managed"
    )

    slip.approve(token)
    eventually(lambda: fleet.member1.standing("Namespace", namespace) in ("terminating", "absent"))


def test_orders_are_held_only_for_a_protected_resource_or_past_a_set_rate(fleet, namespace, slip):
    protected, *others = slip.place(6)
    fleet.host.patch(protected, annotated("federation.k8s.io/protected", "true"))
    fleet.host.delete(protected)
    assert "protected" in fleet.cluster_status(protected, "member1", "RemovalHeld")["message"]
    assert slip.copies() == 6
    fleet.host.patch(protected, annotated("federation.k8s.io/protected", None))
    eventually(slip.copies, 5)

    fleet.configure(deletionBudget={"directRemovalsPerMinute": 3})
    for resource in others[:3]:
        fleet.host.delete(resource, wait=True)
    for resource in others[3:]:
        fleet.host.delete(resource)
    token = slip.wait_held(2)
    fleet.controller.restart()
    fleet.propagate(federated("Secret", namespace, "sign-of-life"))
    consistently(slip.copies, 2, seconds=1)
    slip.approve(token)
    eventually(lambda: fleet.host.list("FederatedConfigMap", namespace), [])
    assert slip.copies() == 0


def test_kubefeds_copies_are_counted_together(fleet, namespace, slip):
    fleet.controller.stop()
    for number in range(30):
        name = f"app-{number}"
        resource = fleet.host.create(federated("ConfigMap", namespace, name, clusters=[]))
        fleet.host.update_status(
            resource, {"observedGeneration": 1, "clusters": [{"name": "member1"}]}
        )
        fleet.member1.create(
            plain("ConfigMap", namespace, name, labels={"kubefed.io/managed": "true"})
        )
    fleet.controller.start()
    slip.wait_held(30)
    assert slip.copies() == 30
    for resource in fleet.host.list("FederatedConfigMap", namespace):
        fleet.host.delete(resource)
    eventually(lambda: (slip.copies(), slip.held()), (0, None))
