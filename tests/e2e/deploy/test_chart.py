"""The Helm chart on a real API server, with its pods' commands run under the shipped RBAC."""

import json
from itertools import product

from deploy.generate_manifests import CHART, FILE, helm
from tests.e2e.harness import SYSTEM, ApiError, consistently, eventually, federated
from tests.e2e.harness.commands import run
from tests.e2e.harness.pod import Pod

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
QUICK = {"clusterHealthCheck": {"period": "500ms", "timeout": "2s"}}
NO_PORTS = "--metrics-addr=0", "--healthz-addr=0"


class Release:
    def __init__(self, fleet, namespace, folder):
        self.fleet, self.host, self.namespace, self.folder = fleet, fleet.host, namespace, folder
        self.account = f"system:serviceaccount:{namespace}:federation-controller"
        self.host.create(plain("Namespace", None, namespace, labels=RESTRICTED))

    def helm(self, *args, **options):
        homes = {f"HELM_{kind}_HOME": self.folder for kind in ("CACHE", "CONFIG", "DATA")}
        command = [helm(), "--namespace", self.namespace, *args]
        return run(command, self.fleet.kubeconfig, env=homes, **options)

    def upgrade(self, **values):
        self.helm("upgrade", "--install", "federation", CHART, "-f-", input=json.dumps(values))

    def pod(self, kind):
        """The pod of the one workload of this kind, once admission has accepted it."""
        [workload] = self.host.list(kind, self.namespace)
        pod = workload["spec"]["template"] | {"metadata": {"name": "trial"}}
        self.host.request("POST", f"/api/v1/namespaces/{self.namespace}/pods", pod, dryRun="All")
        return Pod(self.fleet, workload, self.folder)

    def run_installer(self):
        job = self.pod("Job").start()
        assert job.wait() == 0, job.output()

    def refusals(self):
        requests = self.host.audit(from_start=True).requests("", code=403)
        return [r for r in requests if r.user.startswith("system:serviceaccount:")]


def plain(kind, namespace, name, labels=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}


def may(host, user, verb, resource, group="", namespace=""):
    asked = {"verb": verb, "resource": resource, "group": group, "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": asked}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return host.request("POST", path, review)["status"]["allowed"]


def is_revoked(host, token):
    try:
        host.request("GET", "/api", headers={"Authorization": f"Bearer {token}"})
    except ApiError as error:
        return error.code == 401
    return False


def test_a_release_from_install_to_uninstall(private_fleet, tmp_path):
    fleet = private_fleet(members=1, bare=True)
    host, member = fleet.host, fleet.member1
    release = Release(fleet, SYSTEM, tmp_path)
    assert "run `federation install`" in fleet.cli("run", *NO_PORTS, check=False).stderr
    host.kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-k", FILE.parent)

    release.upgrade(types=["namespaces", "configmaps"], config=QUICK)
    pod = release.pod("Deployment")
    controller = pod.start()
    eventually(lambda: controller.logs(level="warning"))  # It waits for the installer.
    release.run_installer()
    eventually(lambda: controller.probe("/readyz"), 200)
    assert {c["metadata"]["name"] for c in host.list("FederatedTypeConfig")} == {
        "configmaps",
        "namespaces",
    }
    config = host.get("KubeFedConfig", SYSTEM, "kubefed")["spec"]
    assert config["clusterHealthCheck"]["period"] == "500ms"
    first_token = pod.token
    pod.rotate_token()

    fleet.join("member1")
    shop = fleet.new_namespace()
    old = member.create(plain("ConfigMap", shop, "adopted"))
    for name in "created", "adopted", "deleted":
        template = {"data": {"k": "v"}}
        resource = host.create(federated("ConfigMap", shop, name, template, selector={}))
        fleet.propagated(resource)
    assert member.get(old)["metadata"]["uid"] == old["metadata"]["uid"]
    assert member.get(old)["data"] == {"k": "v"}
    eventually(lambda: host.list("Event", shop))
    eventually(lambda: host.get("PropagatedVersion", shop, "configmap-deleted"))

    fleet.cli("enable", "limitranges")
    fleet.propagated(host.create(federated("LimitRange", shop, "limits", {}, selector={})))
    check_least_rights(release)
    check_tenant_roles(host)

    eventually(lambda: is_revoked(host, first_token))
    host.delete(resource, wait=True)
    assert member.get("ConfigMap", shop, "deleted") is None

    audit = member.audit()
    for change in (
        lambda: release.upgrade(types=["configmaps", "statefulsets.apps"], logLevel="debug"),
        lambda: release.helm("rollback", "federation"),
    ):
        change()
        release.run_installer()
        previous, controller = controller, release.pod("Deployment").start()
        eventually(lambda c=controller: c.probe("/readyz"), 200)
        assert previous.stop() == 0
        eventually(lambda c=controller: c.metric("federation_copies", state="OK"), 4)
    assert host.get("FederatedTypeConfig", SYSTEM, "statefulsets.apps")
    assert release.refusals() == []

    def lasting():
        kinds = "CustomResourceDefinition", "FederatedTypeConfig", "KubeFedCluster"
        objects = [each for kind in (*kinds, "FederatedConfigMap") for each in host.list(kind)]
        return {(o["metadata"]["uid"], o["metadata"].get("deletionTimestamp")) for o in objects}

    before = lasting()
    release.helm("uninstall", "federation")
    assert host.list("Deployment", SYSTEM) == []
    consistently(lasting, before, seconds=0.5)
    assert audit.writes() == []


def check_least_rights(release):
    host, installer = release.host, release.account.replace("controller", "installer")
    for user, verb in product((release.account, installer), ("get", "list", "create")):
        assert not may(host, user, verb, "secrets", namespace="default")
    for user in release.account, installer:
        assert not may(host, user, "delete", "customresourcedefinitions", "apiextensions.k8s.io")
        assert not may(host, user, "delete", "federatedsecrets", "types.kubefed.io", SYSTEM)


def check_tenant_roles(host):
    """The shipped roles are compared with the server's own view and edit roles."""

    def grants(role, federated_kinds):
        return {
            (resource.removeprefix("federated"), verb)
            for rule in host.get("ClusterRole", role)["rules"]
            if federated_kinds == ("types.kubefed.io" in rule["apiGroups"])
            for resource, verb in product(rule["resources"], rule["verbs"])
        }

    for role in "view", "edit":
        ours = eventually(lambda role=role: grants(role, federated_kinds=True))
        assert ours - grants(role, federated_kinds=False) == set()
    assert ("secrets", "create") in ours
    assert ("namespaces", "get") in ours
    assert not any("role" in kind or "quota" in kind for kind, _ in ours)


def test_a_namespaced_and_sharded_release_has_rights_only_at_home(private_fleet, tmp_path):
    fleet = private_fleet(members=1, bare=True, controllers=())
    host, member = fleet.host, fleet.member1
    release = Release(fleet, SYSTEM, tmp_path)
    release.upgrade(scope="Namespaced", config={"sharding": "Enabled"})
    release.run_installer()
    release.pod("Deployment").start()

    member.create(plain("Namespace", None, SYSTEM))
    fleet.join("member1")
    resource = host.create(federated("ConfigMap", SYSTEM, "app", {}, selector={}))
    eventually(lambda: member.get("ConfigMap", SYSTEM, "app"))
    fleet.propagated(resource)
    host.delete(resource, wait=True)
    assert member.get("ConfigMap", SYSTEM, "app") is None
    assert release.refusals() == []
    assert not may(host, release.account, "list", "federatedsecrets", "types.kubefed.io", "default")
