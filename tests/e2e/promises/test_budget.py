"""Promise 12: no single slip empties a member or destroys data."""

import json

import pytest

from tests.e2e.harness import (
    MANAGED,
    SYSTEM,
    annotated,
    cluster_entry,
    consistently,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
)

APPROVE = "federation.k8s.io/approve-removals"
RECREATE = "federation.k8s.io/recreate"
CLAIM = "PersistentVolumeClaim"
CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
PROD = {"env": "prod"}
TYPES = "ConfigMap", "Secret", CLAIM, "StatefulSet", "Namespace"


@pytest.fixture(scope="module")
def own_fleet(module_fleet):
    """The budget depends on all that a member holds, so no other test's copies may be there."""
    fleet = module_fleet(members=1)
    fleet.cli("enable", "persistentvolumeclaims")
    fleet.cli("enable", "statefulsets.apps")
    return fleet


@pytest.fixture
def prod(own_fleet):
    prod = ProdMember(own_fleet)
    yield prod
    prod.clear()


class ProdMember:
    """member1, with the label env=prod, and resources that select it by that."""

    def __init__(self, fleet):
        self.fleet, self.host, self.member = fleet, fleet.host, fleet.member1
        self.relabel("prod")
        self.namespace = self.new_namespace()
        self._limits = None

    def new_namespace(self):
        return self.fleet.new_namespace(clusters=["member1"])

    def limit(self, **limits):
        self._limits = limits
        self.fleet.configure(deletionBudget=limits)

    def relabel(self, value):
        self.fleet.patch_member("member1", labelled("env", value))

    def resource(self, name, kind="ConfigMap", template=None, namespace=None, **options):
        namespace = namespace or self.namespace
        return federated(kind, namespace, name, template, selector=PROD, **options)

    def place(self, count, namespace=None, **options):
        wanted = [self.resource(f"app-{n}", namespace=namespace, **options) for n in range(count)]
        return [self.fleet.propagated(each) for each in list(map(self.host.create, wanted))]

    def place_claim(self, namespace=None):
        return self.fleet.propagate(self.resource("data", CLAIM, {"spec": CLAIM_SPEC}, namespace))

    def place_bystanders(self, count):
        """Adds other copies, so that the test's own are not most of the member's."""
        wanted = [federated("Secret", self.namespace, f"s-{n}") for n in range(count)]
        for each in list(map(self.host.create, wanted)):
            self.fleet.propagated(each)

    def copies(self):
        return len(self.member.list("ConfigMap", labelSelector=MANAGED))

    def held(self):
        return self.host.get("KubeFedCluster", SYSTEM, "member1")["status"].get("heldRemovals")

    def wait_held(self, count):
        eventually(lambda: self.held()["count"], count)
        return self.held()["token"]

    def hold_of(self, resource):
        return eventually(lambda: cluster_entry(self.host.get(resource), "member1")["hold"])

    def approve(self, token):
        self.fleet.patch_member("member1", annotated(APPROVE, token))

    def judged(self):
        """Returns once the member's budget has judged all that was waiting."""
        probe = self.fleet.propagate(federated("Secret", self.new_namespace(), "probe"))
        self.host.patch(probe, placed_in())
        self.fleet.propagated(probe)

    def clear(self):
        fleet = self.fleet
        if self._limits:
            default = {"indirectRemovals": 25, "directRemovalsPerMinute": None}
            fleet.configure(deletionBudget=default)
        if not fleet.controller.pid:
            fleet.controller.start()
        fleet.patch_member("member1", {"metadata": {"annotations": None}})
        for kind in TYPES:
            for resource in self.host.list(f"Federated{kind}"):
                self.host.orphan(resource)
        eventually(lambda: [r for k in TYPES for r in self.host.list(f"Federated{k}")], [])
        eventually(self.held, None)
        fleet.renew_budget("member1")


def test_promise_12_a_slip_is_held_told_of_and_undone_with_nothing_touched(prod):
    fleet, namespace = prod.fleet, prod.namespace
    resources = prod.place(26)
    prod.place_bystanders(30)
    audit = prod.member.audit()
    prod.relabel("typo")

    prod.wait_held(26)
    entry = fleet.cluster_status(resources[0], "member1", "RemovalHeld")
    assert "federation approve" in entry["message"] and entry["hold"]["cause"] == "MemberLabels"
    assert fleet.controller.metric("federation_held_removals", cluster="member1") == 26
    member = fleet.host.get("KubeFedCluster", SYSTEM, "member1")
    eventually(lambda: "26 removals" in str(fleet.host.events(member)["RemovalsHeld"]))

    # Creates, updates and explicit orders go on meanwhile.
    other = fleet.propagate(federated("Secret", namespace, "new"))
    fleet.propagated(fleet.host.patch(other, {"spec": {"template": {"data": {"k": "dg=="}}}}))
    fleet.host.delete(other, wait=True)

    prod.relabel("prod")
    eventually(prod.held, None)
    for resource in resources:
        assert "hold" not in cluster_entry(fleet.propagated(resource), "member1")
    assert audit.writes(resource="configmaps", namespace=namespace) == []

    # One fewer is within the budget.
    fleet.host.delete(resources[0], wait=True)
    prod.relabel("typo")
    eventually(prod.copies, 0)


def test_promise_12_no_edit_pause_or_restart_ends_a_hold_on_most_of_a_member(prod):
    fleet, resources = prod.fleet, prod.place(8)
    prod.relabel("typo")
    token = prod.wait_held(8)

    wider = {"key": "env", "operator": "In", "values": ["prod", "staging"]}
    selector = {"matchLabels": None, "matchExpressions": [wider]}
    for resource in resources:
        prod.host.patch(resource, {"spec": {"placement": {"clusterSelector": selector}}})
    prod.judged()
    assert (prod.copies(), prod.held()) == (8, {"count": 8, "token": token})

    fleet.cli("rollout", "pause", "cluster/member1")
    for resource in resources:
        assert "hold" in fleet.cluster_status(resource, "member1", "Paused")
    refused = fleet.cli("approve", "member1", "--yes", check=False)
    assert refused.returncode == 1 and "rollout resume" in refused.stdout
    # What is left after this would be within the budget, were it judged as a new change.
    for resource in resources[2:]:
        fleet.observed(prod.host.patch(resource, placed_in("member1")))
    token = prod.wait_held(2)
    fleet.controller.restart()
    fleet.cli("rollout", "resume", "cluster/member1")
    prod.judged()
    assert (prod.copies(), prod.held()) == (8, {"count": 2, "token": token})


def test_promise_12_removals_add_up_across_namespaces_and_restarts(prod):
    prod.limit(indirectRemovals=4)
    namespaces = [prod.namespace, prod.new_namespace()]
    for namespace in namespaces:
        prod.place(2, namespace)
    prod.namespace = prod.new_namespace()
    prod.place_bystanders(8)

    prod.host.patch("FederatedNamespace", namespaces[0], namespaces[0], placed_in())
    eventually(prod.copies, 2)
    eventually(lambda: prod.member.standing("Namespace", namespaces[0]) != "managed")
    prod.fleet.controller.restart()
    prod.host.patch("FederatedNamespace", namespaces[1], namespaces[1], placed_in())
    prod.wait_held(3)
    assert prod.copies() == 2


def test_promise_12_an_approval_is_for_exactly_one_set(prod):
    fleet, resources = prod.fleet, prod.place(4)
    fleet.controller.stop()
    prod.limit(indirectRemovals=3)
    prod.relabel("typo")
    fleet.controller.start()
    first = prod.wait_held(4)

    # An order shrinks the set to within the limit, which must not end the hold.
    prod.host.delete(resources[0], wait=True)
    second = prod.wait_held(3)
    for resource in resources[1:]:
        prod.hold_of(resource)
    prod.approve(first)
    fleet.controller.stop()
    audit = prod.host.audit()
    fleet.controller.start()
    fleet.propagate(federated("Secret", prod.namespace, "sign-of-life"))
    consistently(lambda: (prod.copies(), prod.held()), (3, {"count": 3, "token": second}))
    assert audit.writes(resource="kubefedclusters") == []

    # Nor is an approval good for the same copies after a later slip.
    prod.relabel("prod")
    eventually(prod.held, None)
    prod.limit(indirectRemovals=0)
    prod.approve(second)
    prod.relabel("typo")
    third = prod.wait_held(3)
    assert third != second and prod.copies() == 3

    prod.approve(third)
    eventually(lambda: (prod.copies(), prod.held()), (0, None))


def test_promise_12_a_tenant_approves_its_own_holds_and_no_others(prod, tmp_path):
    fleet, ours, theirs = prod.fleet, prod.namespace, prod.new_namespace()
    prod.limit(indirectRemovals=2)
    held = [*prod.place(3), *prod.place(3, theirs)]
    (small,) = prod.place(1, prod.new_namespace())
    prod.place_bystanders(8)
    for resource in held:
        prod.host.patch(resource, placed_in())
    assert {prod.hold_of(resource)["cause"] for resource in held} == {"ResourceEdited"}
    fleet.propagated(prod.host.patch(small, placed_in()))
    assert prod.copies() == 6

    verbs = ["get", "list", "watch", "patch"]
    rights = fleet.tenant(ours, tmp_path, {"federatedconfigmaps": verbs})
    refused = fleet.cli("approve", "-n", theirs, "--yes", "--kubeconfig", rights, check=False)
    assert refused.returncode == 1 and "may not list" in refused.stderr
    assert "Removed from" in fleet.cli("approve", "-n", ours, "-y", "--kubeconfig", rights).stdout
    assert (prod.copies(), prod.member.list("ConfigMap", ours, labelSelector=MANAGED)) == (3, [])
    assert APPROVE not in prod.host.get(held[0])["metadata"].get("annotations", {})
    prod.wait_held(3)


def test_promise_12_recreations_are_budgeted(prod):
    template = {"immutable": True, "data": {"env": "${cluster.labels.env}"}}
    for number in range(6):
        options = {"substitute": True, "annotations": {RECREATE: "true"}}
        prod.fleet.propagate(
            federated("ConfigMap", prod.namespace, f"app-{number}", template, **options)
        )

    def values():
        copies = prod.member.list("ConfigMap", prod.namespace, labelSelector=MANAGED)
        return [copy["data"]["env"] for copy in copies]

    audit = prod.member.audit()
    prod.relabel("typo")
    prod.wait_held(6)
    prod.relabel("prod")
    eventually(prod.held, None)
    assert audit.requests(verb="delete", resource="configmaps") == []

    prod.relabel("staging")
    prod.wait_held(6)
    assert prod.fleet.cli("approve", "member1", "--yes").stdout.count("recreate ") == 6
    assert values() == ["staging"] * 6


def test_promise_12_a_rollout_that_halts_does_not_free_its_held_recreation(prod):
    prod.limit(indirectRemovals=0)
    options = {"annotations": {RECREATE: "true"}, "rollout": {"deadline": "3s"}}
    app = prod.resource("app", template={"immutable": True, "data": {"k": "1"}}, **options)
    prod.fleet.propagate(app)
    before = prod.member.get("ConfigMap", prod.namespace, "app")
    prod.host.patch(app, {"spec": {"template": {"data": {"k": "2"}}}})
    prod.fleet.observed(app, until=lambda fresh: fresh["status"]["rollout"]["phase"] == "Halted")

    prod.host.patch(app, annotated("unrelated", "edit"))
    consistently(lambda: prod.member.get(before), before)
    assert prod.hold_of(app)["recreate"]


def test_promise_12_joining_a_member_again_ends_no_hold(prod):
    prod.place(1)
    prod.place_claim()
    prod.relabel("typo")
    prod.wait_held(2)
    # By itself, what is left would be within the budget.
    prod.host.delete("FederatedPersistentVolumeClaim", prod.namespace, "data")
    prod.fleet.unjoin("member1")
    eventually(lambda: not prod.host.list("FederatedConfigMap")[0]["status"].get("clusters"))

    prod.fleet.join("member1")
    prod.wait_held(1)
    assert prod.copies() == 1


def stateful_set(when_deleted):
    labels = {"app": "db"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "db", "image": "db"}]}}
    spec = {
        "selector": {"matchLabels": labels},
        "template": pod,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM_SPEC}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
    }
    return {"spec": spec}


def test_promise_12_data_waits_unless_its_own_resource_is_deleted(prod):
    fleet, claim = prod.fleet, prod.place_claim()
    owning, retaining = (
        fleet.propagate(
            prod.resource("db", "StatefulSet", stateful_set(when), prod.new_namespace())
        )
        for when in ("Delete", "Retain")
    )
    for resource in claim, owning, retaining:
        prod.host.patch(resource, placed_in())
    assert prod.hold_of(claim)["data"] and prod.hold_of(owning)["data"]
    fleet.propagated(retaining)
    assert "its data may be lost" in fleet.cli("approve", "member1", "--dry-run").stdout
    assert prod.member.standing(CLAIM, prod.namespace, "data") == "managed"
    assert len(prod.member.list("StatefulSet")) == 1

    prod.host.delete(claim)
    prod.host.delete(owning, wait=True)
    eventually(lambda: prod.member.standing(CLAIM, prod.namespace, "data"), "absent")
    assert prod.member.list("StatefulSet") == []


def test_promise_12_a_namespace_deleted_on_the_host_keeps_its_claims_and_can_come_back(prod):
    fleet, namespace, claim = prod.fleet, prod.namespace, prod.place_claim()
    prod.place(2)
    copy = prod.member.get(CLAIM, namespace, "data")
    prod.host.delete("Namespace", namespace)

    assert prod.hold_of(claim)["cause"] == "NamespaceDeleted"
    advice = f"federation keep member1 -n {namespace}"
    assert advice in fleet.cluster_status(claim, "member1", "RemovalHeld")["message"]
    eventually(prod.copies, 0)
    assert "Kept: 2." in fleet.cli("keep", "member1", "-n", namespace).stdout
    eventually(lambda: prod.host.get("Namespace", namespace), None)
    assert prod.member.standing(copy) == prod.member.standing("Namespace", namespace) == "unmarked"

    prod.host.create(plain("Namespace", None, namespace))
    fleet.propagate(federated("Namespace", namespace, namespace, clusters=["member1"]))
    prod.place_claim()
    assert prod.member.get(copy)["metadata"]["uid"] == copy["metadata"]["uid"]
    assert prod.member.standing(copy) == "managed"


def test_promise_12_a_deletion_that_a_pause_has_put_off_can_be_kept(prod):
    fleet, claim = prod.fleet, prod.place_claim()
    fleet.cli("rollout", "pause", "cluster/member1")
    prod.host.delete(claim)
    fleet.cluster_status(claim, "member1", "Paused")
    again = fleet.cli(
        "apply", "-f", "-", input=json.dumps(prod.resource("data", CLAIM)), check=False
    )
    assert f"federation keep -n {prod.namespace}" in again.stderr
    assert "marked to be kept" in fleet.cli("keep", "-n", prod.namespace, check=False).stderr

    fleet.cli("rollout", "resume", "cluster/member1")
    eventually(lambda: prod.host.get(claim), None)
    assert prod.member.standing(CLAIM, prod.namespace, "data") == "unmarked"


def test_promise_12_orders_are_held_only_for_a_protected_resource_or_past_a_set_rate(prod):
    fleet, (protected, *others) = prod.fleet, prod.place(6)
    prod.host.patch(protected, annotated("federation.k8s.io/protected", "true"))
    prod.host.delete(protected)
    assert "protected" in fleet.cluster_status(protected, "member1", "RemovalHeld")["message"]
    assert prod.copies() == 6
    prod.host.patch(protected, annotated("federation.k8s.io/protected", None))
    eventually(prod.copies, 5)

    prod.limit(directRemovalsPerMinute=3)
    for resource in others[:3]:
        prod.host.delete(resource)
    eventually(prod.copies, 2)
    for resource in others[3:]:
        prod.host.delete(resource)
    token = prod.wait_held(2)
    for resource in others[3:]:
        prod.hold_of(resource)
    fleet.controller.restart()
    fleet.propagate(federated("Secret", prod.namespace, "sign-of-life"))
    consistently(prod.copies, 2, seconds=1)
    prod.approve(token)
    eventually(lambda: prod.host.list("FederatedConfigMap", prod.namespace), [])
    assert prod.copies() == 0


def test_promise_12_kubefeds_copies_are_counted_together(prod):
    fleet, namespace = prod.fleet, prod.namespace
    fleet.controller.stop()
    for number in range(30):
        name = f"app-{number}"
        resource = prod.host.create(federated("ConfigMap", namespace, name, clusters=[]))
        prod.host.update_status(
            resource, {"observedGeneration": 1, "clusters": [{"name": "member1"}]}
        )
        prod.member.create(
            plain("ConfigMap", namespace, name, labels={"kubefed.io/managed": "true"})
        )
    fleet.controller.start()
    prod.wait_held(30)
    assert prod.copies() == 30
    for resource in prod.host.list("FederatedConfigMap", namespace):
        prod.host.delete(resource)
    eventually(lambda: (prod.copies(), prod.held()), (0, None))


def test_promise_12_a_deletion_that_orphans_is_refused_or_keeps_the_copies(prod):
    fleet, namespace = prod.fleet, prod.namespace
    watched, missed, ordinary, marked = prod.place(4)
    eventually(lambda: len(prod.host.list("PropagatedVersion", namespace)), 5)
    orphaning = "delete", "fcm", "-n", namespace, "--cascade=orphan", "--wait=false"
    refused = prod.host.kubectl(*orphaning, "app-0", check=False)
    assert refused.returncode == 1 and "kubefed.io/orphan=true" in refused.stderr

    prod.host.patch(marked, annotated("kubefed.io/orphan", "true"))
    prod.host.kubectl(*orphaning, "app-3")
    prod.host.delete(prod.host.create(plain("Secret", namespace, "s")), propagationPolicy="Orphan")

    # As on a host that has no admission policies.
    prod.host.delete("ValidatingAdmissionPolicyBinding", "orphan.federation.k8s.io")
    eventually(lambda: prod.host.delete(watched, propagationPolicy="Orphan"))
    eventually(lambda: prod.host.get(watched), None)

    fleet.controller.stop()
    prod.host.delete(missed, propagationPolicy="Orphan")
    prod.host.delete(ordinary)
    eventually(lambda: "orphan" not in prod.host.get(missed)["metadata"]["finalizers"])
    fleet.controller.start()
    eventually(lambda: prod.host.list("FederatedConfigMap", namespace), [])
    standings = [prod.member.standing("ConfigMap", namespace, f"app-{n}") for n in range(4)]
    assert standings == ["unmarked", "unmarked", "absent", "unmarked"]
    eventually(lambda: len(prod.host.list("PropagatedVersion", namespace)), 1)
