"""`federate`, `apply` and `orphaning-deletion`, against the fleet."""

import pytest
import yaml

from federation.admin.manifests import to_yaml
from federation.plan.wrap.registry import BUILT_IN
from tests.e2e.harness import SYSTEM, ApiError, eventually, federated, unique
from tests.e2e.harness.ordinary import custom_crd, deployment, plain

RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture
def undo_enabling(fleet):
    """Takes away the types that a test enables, with their resources."""

    def configs():
        return {c["metadata"]["name"]: c for c in fleet.host.list("FederatedTypeConfig", SYSTEM)}

    before = configs()
    yield
    for config in (config for name, config in configs().items() if name not in before):
        type_ = config["spec"]["federatedType"]
        kind = f"{type_['kind']}.{type_['group']}"
        for resource in fleet.host.list(kind):
            fleet.host.delete(resource, wait=True)
        fleet.host.delete(config)
        fleet.host.delete("CustomResourceDefinition", f"{type_['pluralName']}.{type_['group']}")


@pytest.fixture
def new_name(fleet):
    """For a namespace that does not exist yet."""
    name = unique("e2e")
    yield name
    fleet.host.delete("Namespace", name)


def test_the_built_in_kinds_are_those_that_a_server_has(fleet):
    checked = 0
    for known in BUILT_IN:
        try:
            served = fleet.host.request("GET", known.path().rpartition("/")[0])["resources"]
        except ApiError:  # A group that is newer than this server.
            continue
        for entry in (e for e in served if e["kind"] == known.kind and "/" not in e["name"]):
            assert (entry["name"], entry["namespaced"]) == (known.plural, known.namespaced)
            checked += 1
    assert checked >= len(BUILT_IN) - 6


def test_one_object_is_federated_without_its_addresses(fleet, namespace):
    spec = {"type": "NodePort", "ports": [{"port": 80}]}
    original = fleet.host.create(plain("Service", namespace, "web", spec=spec))
    command = "federate", "svc", "web", f"-n={namespace}"

    printed = yaml.safe_load(fleet.cli(*command, "-o", "yaml").stdout)["spec"]["template"]["spec"]
    assert "clusterIP" not in printed
    assert printed["ports"] == [{"port": 80, "protocol": "TCP", "targetPort": 80}]
    assert "created (dry run)" in fleet.cli(*command, "--dry-run").stdout
    assert fleet.host.get("FederatedService", namespace, "web") is None

    assert fleet.cli(*command).stdout == "federatedservice.types.kubefed.io/web created\n"
    fleet.propagated("FederatedService", namespace, "web")
    assert fleet.member2.get(original)["spec"]["type"] == "NodePort"
    assert fleet.host.get(original)["spec"] == original["spec"]

    assert "already exists" in fleet.cli(*command, "--clusters=member1").stdout
    placement = fleet.host.get("FederatedService", namespace, "web")["spec"]["placement"]
    assert placement == {"clusterSelector": {}}
    by_name = {"clusters": [{"name": name} for name in fleet.clusters]}
    fleet.host.patch("FederatedService", namespace, "web", {"spec": {"placement": by_name}})
    again = yaml.safe_load(fleet.cli(*command, "-o", "yaml").stdout)
    assert again["spec"]["placement"] == placement | by_name
    missing = fleet.cli("federate", "svc/nope", "-n", namespace, check=False)
    assert (missing.returncode, "no Service 'nope'" in missing.stderr) == (1, True)


def test_a_namespace_is_federated_with_its_contents(fleet, new_name, undo_enabling):
    host, name = fleet.host, new_name
    host.create(plain("Namespace", None, name))
    web = host.create(deployment(name, "web"))
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    owned = plain("ConfigMap", name, "owned")
    owned["metadata"]["ownerReferences"] = [owner | {"uid": web["metadata"]["uid"]}]
    scaling = {"scaleTargetRef": owner, "maxReplicas": 3}
    for body in (
        owned,
        plain("ConfigMap", name, "settings"),
        plain("Secret", name, "skipped"),
        plain("Role.rbac.authorization.k8s.io/v1", name, "reader"),
        plain("HorizontalPodAutoscaler.autoscaling/v2", name, "web", spec=scaling),
    ):
        host.create(body)
    command = "federate", "ns", name, "-c", "-s", "secrets,autoscaling", "--selector", "region=eu"

    refused = fleet.cli(*command, check=False)
    assert "not enabled: roles.rbac.authorization.k8s.io; add --enable-type" in refused.stderr
    assert host.get("FederatedNamespace", name, name) is None

    lines = fleet.cli(*command, "-t").stdout.splitlines()
    made = [line.split()[0].replace(".types.kubefed.io", "") for line in lines[2:]]
    assert sorted(made) == [
        "federatedconfigmap/settings",
        "federateddeployment/web",
        f"federatednamespace/{name}",
        "federatedrole/reader",
    ]
    assert fleet.propagated("FederatedDeployment", name, "web")["spec"]["retainReplicas"]
    fleet.propagated("FederatedRole", name, "reader")
    assert fleet.member1.get("Role", name, "reader")
    assert fleet.member2.get("Namespace", name) is None


def test_a_chart_is_applied_whole_and_again_without_a_write(fleet, new_name, undo_enabling):
    crd = custom_crd(group := f"{unique('g')}.example.com")
    test_hook = plain("Pod", None, "test")
    test_hook["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "app:lead"}
    chart = to_yaml(
        [
            plain(f"Widget.{group}/v1", None, "w", spec={"size": "on"}),
            plain(f"RoleBinding.{RBAC}", None, "app:lead", roleRef=role),
            plain(f"Role.{RBAC}", None, "app:lead"),
            deployment(None, "web"),
            test_hook,
            crd,
        ]
    )
    command = "apply", "-f", "-", "-n", new_name

    dry = fleet.cli(*command, "--clusters=member1", "--dry-run", input=chart)
    assert fleet.host.get("Namespace", new_name) is None
    applied = fleet.cli(*command, "--clusters=member1", input=chart)
    assert dry.stdout.replace(" (dry run)", "") == applied.stdout
    assert "left out Pod/test" in applied.stderr
    fleet.propagated("FederatedWidget.types.kubefed.io", new_name, "w")
    fleet.propagated("FederatedRoleBinding", new_name, "app-lead")
    assert fleet.member1.get(f"Widget.{group}", new_name, "w")["spec"] == {"size": "on"}
    assert fleet.member1.get("RoleBinding", new_name, "app-lead")["roleRef"]["name"] == "app-lead"
    assert fleet.member2.get(crd) is None

    again = fleet.cli(*command, "--clusters=member1", input=chart)
    assert {line.split()[1] for line in again.stdout.splitlines()} == {"unchanged"}

    # The namespace may be shared, so another lot's placement does not change it.
    other = to_yaml([plain("ConfigMap", None, "other")])
    warned = fleet.cli(*command, "--clusters=member2,typo", "--yes", input=other).stderr
    assert "keeps its contents out of member2" in warned
    assert "no member is called typo" in warned
    placement = fleet.host.get("FederatedNamespace", new_name, new_name)["spec"]["placement"]
    assert placement == {"clusters": [{"name": "member1"}]}


def test_kubectl_applies_what_federate_prints(fleet, new_name):
    chart = to_yaml([deployment(None, "web"), plain("Secret", None, "s", stringData={"k": "no"})])
    flags = "--own-namespaces", "--all-clusters"
    printed = fleet.cli("federate", "-f", "-", "-n", new_name, *flags, input=chart).stdout
    fleet.host.kubectl("apply", "--server-side", "-f", "-", input=printed)
    fleet.propagated("FederatedSecret", new_name, "s")
    assert fleet.member2.get("Secret", new_name, "s")["data"] == {"k": "bm8="}


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (plain("Nonesuch.example.com/v1", None, "x"), "no cluster that answers serves Nonesuch"),
        (federated("Secret", None, "x", "hunter2"), "FederatedSecret/x: "),
        (federated("ConfigMap", "nowhere", "x", {}), "the host has no namespace nowhere"),
    ],
)
def test_one_bad_document_stops_all(fleet, namespace, last, expected):
    lot = to_yaml([plain("ConfigMap", None, "fine"), last])
    result = fleet.cli("apply", "-f", "-", "-n", namespace, input=lot, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("error: stdin:7: ")
    assert expected in result.stderr
    assert "hunter2" not in result.stderr
    assert fleet.host.list("FederatedConfigMap", namespace) == []


def test_orphaning_deletion_leaves_the_copies(fleet, namespace):
    app = fleet.propagated(fleet.host.create(federated("ConfigMap", namespace, "app", {})))

    def orphaning(verb, *flags):
        return fleet.cli("orphaning-deletion", verb, "fcm", "app", "-n", namespace, *flags).stdout

    orphaning("enable", "--dry-run")
    assert orphaning("status") == "Disabled\n"
    orphaning("enable")
    assert orphaning("status") == "Enabled\n"
    orphaning("disable")
    assert "annotations" not in fleet.host.get(app)["metadata"]
    orphaning("enable")
    fleet.host.delete(app, wait=True)
    eventually(
        lambda: fleet.member1.get("ConfigMap", namespace, "app")["metadata"].get("labels"), None
    )
