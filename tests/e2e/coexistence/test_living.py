"""Copies beside a real kube-controller-manager and a mutating webhook."""

import functools

import pytest

from federation.sandbox.control_plane import DEFAULT_CONTROLLERS
from tests.e2e.coexistence import mesh
from tests.e2e.coexistence.home import Home
from tests.e2e.coexistence.stories import STORIES, UNBOUND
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
def busy(module_fleet):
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
def live(busy):
    """Tells a story, unless that has been done."""
    namespace = busy.new_namespace(clusters=["member1"])
    eventually(lambda: busy.member1.get("ServiceAccount", namespace, "default"))

    @functools.cache
    def tell(name):
        STORIES[name](Home(busy, namespace, name.replace("_", "-")))

    kinds, verbs = ("deployments", "widgets"), ("CREATE", "UPDATE")
    with webhook(busy.member1, namespace, mesh.admit, kinds, verbs):
        yield tell


@pytest.fixture
def home(busy):
    """What is federated here is deleted afterwards, since it may be failing for good."""
    namespace = busy.new_namespace(clusters=["member1"])
    made = []

    class Temporary(Home):
        def federate(self, *args, **options):
            made.append(super().federate(*args, **options))
            return made[-1]

    yield Temporary(busy, namespace)
    for app in made:
        busy.host.delete(app.resource, wait=True)


@pytest.mark.parametrize("name", STORIES)
def test_a_copy_converges_and_takes_an_edit(live, name):
    live(name)


def test_then_nothing_is_written_even_across_restarts(busy, live):
    for name in STORIES:
        live(name)
    host, member = busy.host, busy.member1
    configs = host.list("FederatedTypeConfig", SYSTEM)
    kinds = [config["spec"]["federatedType"]["kind"] for config in configs]
    resources = [resource for kind in kinds for resource in host.list(kind)]

    def restart():
        """Returns when every copy has had its turn."""
        busy.controller.start()
        queue = {"name": "member/member1"}
        turns = functools.partial(busy.controller.metric, "workqueue_work_duration_seconds_count")
        eventually(lambda: turns(**queue) >= len(resources))
        eventually(lambda: busy.controller.metric("workqueue_depth", **queue), 0)
        consistently(copies.writes, [])

    copies = member.audit()
    for deployment in member.list("Deployment"):
        member.update_status(deployment, {"replicas": 99})
    for quota in member.list("ResourceQuota"):
        member.update_status(quota, {"used": {"count/podtemplates": "9"}})
    consistently(copies.writes, [])

    busy.controller.stop()
    bookkeeping = host.audit()
    restart()
    assert bookkeeping.writes() == []
    assert {read.name for read in copies.requests(verb="get")} <= {None, "kube-system"}

    busy.controller.stop()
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
def test_an_immutable_field_is_reported_and_recreated_only_if_asked(home, kind):
    template, edit, field = IMMUTABLE[kind]
    app = home.federate(kind, template)
    first = uid(app.copy)

    app.submit(edit)
    advice = app.reports("UpdateFailed").partition(" (")[0]
    assert field in advice and "federation.k8s.io/recreate=true" in advice
    assert uid(app.copy) == first

    home.fleet.host.patch(app.resource, {"metadata": {"annotations": RECREATE}})
    app.reports(None)
    assert uid(app.copy) != first


def test_a_recreated_stateful_set_keeps_its_pods_and_claims(home):
    claims = [{"metadata": {"name": "d"}, "spec": UNBOUND}]
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    template = workload("a", volumeClaimTemplates=claims, **policy)
    app = home.federate("StatefulSet", template, annotations=RECREATE)
    parts = [("Pod", home.namespace, "app-0"), ("PersistentVolumeClaim", home.namespace, "d-app-0")]

    def owned_parts():
        found = [home.member.get(*part) for part in parts]
        assert all(p["metadata"]["ownerReferences"][0]["uid"] == uid(app.copy) for p in found)
        return [uid(part) for part in found]

    before = eventually(owned_parts)
    assert app.edit({"spec": {"serviceName": "other"}})["spec"]["serviceName"] == "other"
    assert eventually(owned_parts) == before


def test_a_finished_job_that_is_recreated_runs_again(home):
    template = job("a", completions=0, ttlSecondsAfterFinished=3600)
    app = home.federate("Job", template, annotations=RECREATE)
    eventually(lambda: app.copy["status"]["completionTime"])
    assert app.edit({"spec": {"completions": 1}})["spec"]["completions"] == 1


def test_nothing_is_recreated_that_holds_data_or_would_be_refused(home):
    crd = definition("Vault", "example.com")
    audit = home.member.audit()
    for kind, name, template, edit in [
        ("PersistentVolumeClaim", None, {"spec": UNBOUND}, {"spec": {"volumeMode": "Block"}}),
        (crd["kind"], crd["metadata"]["name"], crd, {"spec": {"scope": "Cluster"}}),
    ]:
        app = home.federate(kind, template, name, annotations=RECREATE)
        app.submit(edit)
        assert "never recreated" in app.reports("UpdateFailed")

    app = home.federate("Job", job("a"), annotations=RECREATE)
    app.submit(set_containers(image=""))
    assert "image" in app.reports("UpdateFailed")
    assert pod_of(app.copy)["containers"][0]["image"] == "app:1"
    assert audit.requests(verb="delete") == []
