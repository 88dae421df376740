"""Copies beside a real kube-controller-manager and a mutating webhook."""

import functools

import pytest

from federation.sandbox.control_plane import DEFAULT_CONTROLLERS
from tests.e2e.coexistence import mesh
from tests.e2e.coexistence.lifecycles import LIFECYCLES, UNBOUND
from tests.e2e.coexistence.member_namespace import MemberNamespace
from tests.e2e.coexistence.templates import definition, job, pod_of, set_containers, workload
from tests.e2e.harness import SYSTEM, consistently, eventually, webhook

CONTROLLERS = """
    cronjob daemonset deployment disruption horizontalpodautoscaling job persistentvolume-binder
    pv-protection pvc-protection replicaset resourcequota statefulset ttl-after-finished
"""
TYPES = """
    crd cronjobs daemonsets endpoints hpa limitranges mutatingwebhookconfigurations netpol pdb pods
    priorityclasses pv pvc quota rolebindings roles statefulsets storageclasses
    validatingwebhookconfigurations widgets
"""
RECREATE = {"federation.k8s.io/recreate": "true"}


@pytest.fixture(scope="module")
def own_fleet(module_fleet):
    """A host and one member, of which only the member runs Kubernetes' controllers."""
    fleet = module_fleet(members=0, bare=True, controllers=())
    controllers = [*DEFAULT_CONTROLLERS, *CONTROLLERS.split()]
    version = fleet.host.plane.spec.version
    fleet.member1 = fleet.add_cluster("member1", controllers=controllers, version=version)
    fleet.member1.create(definition("Widget", "example.com"))
    fleet.set_up()
    fleet.cli("enable", *TYPES.split())
    return fleet


@pytest.fixture(scope="module")
def run_lifecycle(own_fleet):
    """Runs the lifecycle of that name, unless it has already run."""
    namespace = own_fleet.new_namespace(clusters=["member1"])
    eventually(lambda: own_fleet.member1.get("ServiceAccount", namespace, "default"))

    @functools.cache
    def run_once(name):
        LIFECYCLES[name](MemberNamespace(own_fleet, namespace, name.replace("_", "-")))

    kinds, verbs = ("deployments", "widgets"), ("CREATE", "UPDATE")
    with webhook(own_fleet.member1, namespace, mesh.admit, kinds, verbs):
        yield run_once


@pytest.fixture
def member_ns(own_fleet):
    """What is federated here is deleted afterwards, since it may be failing for good."""
    namespace = own_fleet.new_namespace(clusters=["member1"])
    made = []

    class Temporary(MemberNamespace):
        def federate(self, *args, **options):
            made.append(super().federate(*args, **options))
            return made[-1]

    yield Temporary(own_fleet, namespace)
    for app in made:
        own_fleet.host.delete(app.resource, wait=True)


@pytest.mark.parametrize("name", LIFECYCLES)
def test_a_copy_converges_and_takes_an_edit(run_lifecycle, name):
    run_lifecycle(name)


def test_then_nothing_is_written_even_across_restarts(own_fleet, run_lifecycle):
    for name in LIFECYCLES:
        run_lifecycle(name)
    host, member = own_fleet.host, own_fleet.member1
    configs = host.list("FederatedTypeConfig", SYSTEM)
    kinds = [config["spec"]["federatedType"]["kind"] for config in configs]
    resources = [resource for kind in kinds for resource in host.list(kind)]

    def restart():
        """Returns when the controller has processed every copy."""
        own_fleet.controller.start()
        queue = {"name": "member/member1"}
        turns = functools.partial(
            own_fleet.controller.metric, "workqueue_work_duration_seconds_count"
        )
        eventually(lambda: turns(**queue) >= len(resources))
        eventually(lambda: own_fleet.controller.metric("workqueue_depth", **queue), 0)
        consistently(copies.writes, [])

    copies = member.audit()
    for deployment in member.list("Deployment"):
        member.update_status(deployment, {"replicas": 99})
    for quota in member.list("ResourceQuota"):
        member.update_status(quota, {"used": {"count/podtemplates": "9"}})
    consistently(copies.writes, [])

    own_fleet.controller.stop()
    bookkeeping = host.audit()
    restart()
    assert bookkeeping.writes() == []
    assert {read.name for read in copies.requests(verb="get")} <= {None, "kube-system"}

    own_fleet.controller.stop()
    for kind in "PropagatedVersion", "ClusterPropagatedVersion":
        for record in host.list(kind):
            host.delete(record)
    restart()
    assert copies.requests(verb="get", resource="deployments")
    written = {write.resource for write in bookkeeping.writes()}
    assert written == {"propagatedversions", "clusterpropagatedversions"}


def uid(obj):
    return obj["metadata"]["uid"]


IMMUTABLE = {
    "Job": (job("a"), set_containers(image="app:2"), "spec.template"),
    "ConfigMap": ({"immutable": True, "data": {"k": "1"}}, {"data": {"k": "2"}}, "data"),
    "Secret": ({"type": "a"}, {"type": "b"}, "type"),
    "Service": (
        {"spec": {"ports": [{"port": 1}]}},
        {"spec": {"clusterIP": "None"}},
        "spec.cluster",
    ),
    "RoleBinding": (
        {"roleRef": {"kind": "Role", "name": "a"}},
        {"roleRef": {"name": "b"}},
        "roleRef",
    ),
    "StorageClass": ({"provisioner": "a"}, {"parameters": {"k": "v"}}, "parameters"),
    "PriorityClass": ({"value": 1}, {"value": 2}, "value"),
}


@pytest.mark.parametrize("kind", IMMUTABLE)
def test_an_immutable_field_is_reported_and_recreated_only_if_asked(member_ns, kind):
    template, edit, field = IMMUTABLE[kind]
    app = member_ns.federate(kind, template)
    first = uid(app.copy)

    app.submit(edit)
    advice = app.reports("UpdateFailed").partition(" (")[0]
    assert field in advice and "federation.k8s.io/recreate=true" in advice
    assert uid(app.copy) == first

    member_ns.fleet.host.patch(app.resource, {"metadata": {"annotations": RECREATE}})
    app.reports(None)
    assert uid(app.copy) != first


def test_a_recreated_stateful_set_keeps_its_pods_and_claims(member_ns):
    claims = [{"metadata": {"name": "d"}, "spec": UNBOUND}]
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    template = workload("a", volumeClaimTemplates=claims, **policy)
    app = member_ns.federate("StatefulSet", template, annotations=RECREATE)
    parts = [
        ("Pod", member_ns.namespace, "app-0"),
        ("PersistentVolumeClaim", member_ns.namespace, "d-app-0"),
    ]

    def owned_parts():
        found = [member_ns.member.get(*part) for part in parts]
        assert all(p["metadata"]["ownerReferences"][0]["uid"] == uid(app.copy) for p in found)
        return [uid(part) for part in found]

    before = eventually(owned_parts)
    assert app.edit({"spec": {"serviceName": "other"}})["spec"]["serviceName"] == "other"
    assert eventually(owned_parts) == before


def test_a_finished_job_that_is_recreated_runs_again(member_ns):
    template = job("a", completions=0, ttlSecondsAfterFinished=3600)
    app = member_ns.federate("Job", template, annotations=RECREATE)
    eventually(lambda: app.copy["status"]["completionTime"])
    assert app.edit({"spec": {"completions": 1}})["spec"]["completions"] == 1


def test_nothing_is_recreated_that_holds_data_or_would_be_refused(member_ns):
    crd = definition("Vault", "example.com")
    audit = member_ns.member.audit()
    for kind, name, template, edit in [
        ("PersistentVolumeClaim", None, {"spec": UNBOUND}, {"spec": {"volumeMode": "Block"}}),
        (crd["kind"], crd["metadata"]["name"], crd, {"spec": {"scope": "Cluster"}}),
    ]:
        app = member_ns.federate(kind, template, name, annotations=RECREATE)
        app.submit(edit)
        assert "never recreated" in app.reports("UpdateFailed")

    app = member_ns.federate("Job", job("a"), annotations=RECREATE)
    app.submit(set_containers(image=""))
    assert "image" in app.reports("UpdateFailed")
    assert pod_of(app.copy)["containers"][0]["image"] == "app:1"
    assert audit.requests(verb="delete") == []
