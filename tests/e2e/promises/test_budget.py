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
def site(own_fleet):
    site = Site(own_fleet)
    yield site
    site.clear()


class Site:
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
        """So that the test's own copies are not most of the member's."""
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


def test_promise_12_a_slip_is_held_told_of_and_undone_with_nothing_touched(site):
    fleet, namespace = site.fleet, site.namespace
    resources = site.place(26)
    site.place_bystanders(30)
    audit = site.member.audit()
    site.relabel("typo")

    site.wait_held(26)
    entry = fleet.cluster_status(resources[0], "member1", "RemovalHeld")
    assert "federation approve" in entry["message"] and entry["hold"]["cause"] == "MemberLabels"
    assert fleet.controller.metric("federation_held_removals", cluster="member1") == 26
    member = fleet.host.get("KubeFedCluster", SYSTEM, "member1")
    eventually(lambda: "26 removals" in str(fleet.host.events(member)["RemovalsHeld"]))

    # Creates, updates and explicit orders go on meanwhile.
    other = fleet.propagate(federated("Secret", namespace, "new"))
    fleet.propagated(fleet.host.patch(other, {"spec": {"template": {"data": {"k": "dg=="}}}}))
    fleet.host.delete(other, wait=True)

    site.relabel("prod")
    eventually(site.held, None)
    for resource in resources:
        assert "hold" not in cluster_entry(fleet.propagated(resource), "member1")
    assert audit.writes(resource="configmaps", namespace=namespace) == []

    # One fewer is within the budget.
    fleet.host.delete(resources[0], wait=True)
    site.relabel("typo")
    eventually(site.copies, 0)


def test_promise_12_no_edit_pause_or_restart_ends_a_hold_on_most_of_a_member(site):
    fleet, resources = site.fleet, site.place(8)
    site.relabel("typo")
    token = site.wait_held(8)

    wider = {"key": "env", "operator": "In", "values": ["prod", "staging"]}
    selector = {"matchLabels": None, "matchExpressions": [wider]}
    for resource in resources:
        site.host.patch(resource, {"spec": {"placement": {"clusterSelector": selector}}})
    site.judged()
    assert (site.copies(), site.held()) == (8, {"count": 8, "token": token})

    fleet.cli("rollout", "pause", "cluster/member1")
    for resource in resources:
        assert "hold" in fleet.cluster_status(resource, "member1", "Paused")
    refused = fleet.cli("approve", "member1", "--yes", check=False)
    assert refused.returncode == 1 and "rollout resume" in refused.stdout
    # What is left after this would be within the budget, were it judged as a new change.
    for resource in resources[2:]:
        fleet.observed(site.host.patch(resource, placed_in("member1")))
    token = site.wait_held(2)
    fleet.controller.restart()
    fleet.cli("rollout", "resume", "cluster/member1")
    site.judged()
    assert (site.copies(), site.held()) == (8, {"count": 2, "token": token})


def test_promise_12_removals_add_up_across_namespaces_and_restarts(site):
    site.limit(indirectRemovals=4)
    namespaces = [site.namespace, site.new_namespace()]
    for namespace in namespaces:
        site.place(2, namespace)
    site.namespace = site.new_namespace()
    site.place_bystanders(8)

    site.host.patch("FederatedNamespace", namespaces[0], namespaces[0], placed_in())
    eventually(site.copies, 2)
    eventually(lambda: site.member.standing("Namespace", namespaces[0]) != "managed")
    site.fleet.controller.restart()
    site.host.patch("FederatedNamespace", namespaces[1], namespaces[1], placed_in())
    site.wait_held(3)
    assert site.copies() == 2


def test_promise_12_an_approval_is_for_exactly_one_set(site):
    fleet, resources = site.fleet, site.place(4)
    fleet.controller.stop()
    site.limit(indirectRemovals=3)
    site.relabel("typo")
    fleet.controller.start()
    first = site.wait_held(4)

    # An order shrinks the set to within the limit, which must not end the hold.
    site.host.delete(resources[0], wait=True)
    second = site.wait_held(3)
    for resource in resources[1:]:
        site.hold_of(resource)
    site.approve(first)
    fleet.controller.stop()
    audit = site.host.audit()
    fleet.controller.start()
    fleet.propagate(federated("Secret", site.namespace, "sign-of-life"))
    consistently(lambda: (site.copies(), site.held()), (3, {"count": 3, "token": second}))
    assert audit.writes(resource="kubefedclusters") == []

    # Nor is an approval good for the same copies after a later slip.
    site.relabel("prod")
    eventually(site.held, None)
    site.limit(indirectRemovals=0)
    site.approve(second)
    site.relabel("typo")
    third = site.wait_held(3)
    assert third != second and site.copies() == 3

    site.approve(third)
    eventually(lambda: (site.copies(), site.held()), (0, None))


def test_promise_12_a_tenant_approves_its_own_holds_and_no_others(site, tmp_path):
    fleet, ours, theirs = site.fleet, site.namespace, site.new_namespace()
    site.limit(indirectRemovals=2)
    held = [*site.place(3), *site.place(3, theirs)]
    (small,) = site.place(1, site.new_namespace())
    site.place_bystanders(8)
    for resource in held:
        site.host.patch(resource, placed_in())
    assert {site.hold_of(resource)["cause"] for resource in held} == {"ResourceEdited"}
    fleet.propagated(site.host.patch(small, placed_in()))
    assert site.copies() == 6

    verbs = ["get", "list", "watch", "patch"]
    rights = fleet.tenant(ours, tmp_path, {"federatedconfigmaps": verbs})
    refused = fleet.cli("approve", "-n", theirs, "--yes", "--kubeconfig", rights, check=False)
    assert refused.returncode == 1 and "may not list" in refused.stderr
    assert "Removed from" in fleet.cli("approve", "-n", ours, "-y", "--kubeconfig", rights).stdout
    assert (site.copies(), site.member.list("ConfigMap", ours, labelSelector=MANAGED)) == (3, [])
    assert APPROVE not in site.host.get(held[0])["metadata"].get("annotations", {})
    site.wait_held(3)


def test_promise_12_recreations_are_budgeted(site):
    template = {"immutable": True, "data": {"env": "${cluster.labels.env}"}}
    for number in range(6):
        options = {"substitute": True, "annotations": {RECREATE: "true"}}
        site.fleet.propagate(
            federated("ConfigMap", site.namespace, f"app-{number}", template, **options)
        )

    def values():
        copies = site.member.list("ConfigMap", site.namespace, labelSelector=MANAGED)
        return [copy["data"]["env"] for copy in copies]

    audit = site.member.audit()
    site.relabel("typo")
    site.wait_held(6)
    site.relabel("prod")
    eventually(site.held, None)
    assert audit.requests(verb="delete", resource="configmaps") == []

    site.relabel("staging")
    site.wait_held(6)
    assert site.fleet.cli("approve", "member1", "--yes").stdout.count("recreate ") == 6
    assert values() == ["staging"] * 6


def test_promise_12_a_rollout_that_halts_does_not_free_its_held_recreation(site):
    site.limit(indirectRemovals=0)
    options = {"annotations": {RECREATE: "true"}, "rollout": {"deadline": "3s"}}
    app = site.resource("app", template={"immutable": True, "data": {"k": "1"}}, **options)
    site.fleet.propagate(app)
    before = site.member.get("ConfigMap", site.namespace, "app")
    site.host.patch(app, {"spec": {"template": {"data": {"k": "2"}}}})
    site.fleet.observed(app, until=lambda fresh: fresh["status"]["rollout"]["phase"] == "Halted")

    site.host.patch(app, annotated("unrelated", "edit"))
    consistently(lambda: site.member.get(before), before)
    assert site.hold_of(app)["recreate"]


def test_promise_12_joining_a_member_again_ends_no_hold(site):
    site.place(1)
    site.place_claim()
    site.relabel("typo")
    site.wait_held(2)
    # By itself, what is left would be within the budget.
    site.host.delete("FederatedPersistentVolumeClaim", site.namespace, "data")
    site.fleet.unjoin("member1")
    eventually(lambda: not site.host.list("FederatedConfigMap")[0]["status"].get("clusters"))

    site.fleet.join("member1")
    site.wait_held(1)
    assert site.copies() == 1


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


def test_promise_12_data_waits_unless_its_own_resource_is_deleted(site):
    fleet, claim = site.fleet, site.place_claim()
    owning, retaining = (
        fleet.propagate(
            site.resource("db", "StatefulSet", stateful_set(when), site.new_namespace())
        )
        for when in ("Delete", "Retain")
    )
    for resource in claim, owning, retaining:
        site.host.patch(resource, placed_in())
    assert site.hold_of(claim)["data"] and site.hold_of(owning)["data"]
    fleet.propagated(retaining)
    assert "its data may be lost" in fleet.cli("approve", "member1", "--dry-run").stdout
    assert site.member.standing(CLAIM, site.namespace, "data") == "managed"
    assert len(site.member.list("StatefulSet")) == 1

    site.host.delete(claim)
    site.host.delete(owning, wait=True)
    eventually(lambda: site.member.standing(CLAIM, site.namespace, "data"), "absent")
    assert site.member.list("StatefulSet") == []


def test_promise_12_a_namespace_deleted_on_the_host_keeps_its_claims_and_can_come_back(site):
    fleet, namespace, claim = site.fleet, site.namespace, site.place_claim()
    site.place(2)
    copy = site.member.get(CLAIM, namespace, "data")
    site.host.delete("Namespace", namespace)

    assert site.hold_of(claim)["cause"] == "NamespaceDeleted"
    advice = f"federation keep member1 -n {namespace}"
    assert advice in fleet.cluster_status(claim, "member1", "RemovalHeld")["message"]
    eventually(site.copies, 0)
    assert "Kept: 2." in fleet.cli("keep", "member1", "-n", namespace).stdout
    eventually(lambda: site.host.get("Namespace", namespace), None)
    assert site.member.standing(copy) == site.member.standing("Namespace", namespace) == "unmarked"

    site.host.create(plain("Namespace", None, namespace))
    fleet.propagate(federated("Namespace", namespace, namespace, clusters=["member1"]))
    site.place_claim()
    assert site.member.get(copy)["metadata"]["uid"] == copy["metadata"]["uid"]
    assert site.member.standing(copy) == "managed"


def test_promise_12_a_deletion_that_a_pause_has_put_off_can_be_kept(site):
    fleet, claim = site.fleet, site.place_claim()
    fleet.cli("rollout", "pause", "cluster/member1")
    site.host.delete(claim)
    fleet.cluster_status(claim, "member1", "Paused")
    again = fleet.cli(
        "apply", "-f", "-", input=json.dumps(site.resource("data", CLAIM)), check=False
    )
    assert f"federation keep -n {site.namespace}" in again.stderr
    assert "marked to be kept" in fleet.cli("keep", "-n", site.namespace, check=False).stderr

    fleet.cli("rollout", "resume", "cluster/member1")
    eventually(lambda: site.host.get(claim), None)
    assert site.member.standing(CLAIM, site.namespace, "data") == "unmarked"


def test_promise_12_orders_are_held_only_for_a_protected_resource_or_past_a_set_rate(site):
    fleet, (protected, *others) = site.fleet, site.place(6)
    site.host.patch(protected, annotated("federation.k8s.io/protected", "true"))
    site.host.delete(protected)
    assert "protected" in fleet.cluster_status(protected, "member1", "RemovalHeld")["message"]
    assert site.copies() == 6
    site.host.patch(protected, annotated("federation.k8s.io/protected", None))
    eventually(site.copies, 5)

    site.limit(directRemovalsPerMinute=3)
    for resource in others[:3]:
        site.host.delete(resource)
    eventually(site.copies, 2)
    for resource in others[3:]:
        site.host.delete(resource)
    token = site.wait_held(2)
    for resource in others[3:]:
        site.hold_of(resource)
    fleet.controller.restart()
    fleet.propagate(federated("Secret", site.namespace, "sign-of-life"))
    consistently(site.copies, 2, seconds=1)
    site.approve(token)
    eventually(lambda: site.host.list("FederatedConfigMap", site.namespace), [])
    assert site.copies() == 0


def test_promise_12_kubefeds_copies_are_counted_together(site):
    fleet, namespace = site.fleet, site.namespace
    fleet.controller.stop()
    for number in range(30):
        name = f"app-{number}"
        resource = site.host.create(federated("ConfigMap", namespace, name, clusters=[]))
        site.host.update_status(
            resource, {"observedGeneration": 1, "clusters": [{"name": "member1"}]}
        )
        site.member.create(
            plain("ConfigMap", namespace, name, labels={"kubefed.io/managed": "true"})
        )
    fleet.controller.start()
    site.wait_held(30)
    assert site.copies() == 30
    for resource in site.host.list("FederatedConfigMap", namespace):
        site.host.delete(resource)
    eventually(lambda: (site.copies(), site.held()), (0, None))


def test_promise_12_a_deletion_that_orphans_is_refused_or_keeps_the_copies(site):
    fleet, namespace = site.fleet, site.namespace
    watched, missed, ordinary, marked = site.place(4)
    eventually(lambda: len(site.host.list("PropagatedVersion", namespace)), 5)
    orphaning = "delete", "fcm", "-n", namespace, "--cascade=orphan", "--wait=false"
    refused = site.host.kubectl(*orphaning, "app-0", check=False)
    assert refused.returncode == 1 and "kubefed.io/orphan=true" in refused.stderr

    site.host.patch(marked, annotated("kubefed.io/orphan", "true"))
    site.host.kubectl(*orphaning, "app-3")
    site.host.delete(site.host.create(plain("Secret", namespace, "s")), propagationPolicy="Orphan")

    # As on a host that has no admission policies.
    site.host.delete("ValidatingAdmissionPolicyBinding", "orphan.federation.k8s.io")
    eventually(lambda: site.host.delete(watched, propagationPolicy="Orphan"))
    eventually(lambda: site.host.get(watched), None)

    fleet.controller.stop()
    site.host.delete(missed, propagationPolicy="Orphan")
    site.host.delete(ordinary)
    eventually(lambda: "orphan" not in site.host.get(missed)["metadata"]["finalizers"])
    fleet.controller.start()
    eventually(lambda: site.host.list("FederatedConfigMap", namespace), [])
    standings = [site.member.standing("ConfigMap", namespace, f"app-{n}") for n in range(4)]
    assert standings == ["unmarked", "unmarked", "absent", "unmarked"]
    eventually(lambda: len(site.host.list("PropagatedVersion", namespace)), 1)
