"""`federation install` on a new host, and `uninstall`."""

import json
import re

from tests.e2e.harness import CLI, SYSTEM, dead_endpoint, federated, plain

CRD = "CustomResourceDefinition"
TYPE_CONFIG = "FederatedTypeConfig"
KINDS = ("ConfigMap", "Secret", "ClusterRole")


def names(objects):
    return {obj["metadata"]["name"] for obj in objects}


def test_installing_again_keeps_what_the_user_changed(private_fleet):
    fleet = private_fleet(members=0, bare=True, controllers=())
    host = fleet.host
    audit = host.audit()
    assert "secrets created (dry run)" in fleet.cli("install", "--dry-run").stdout
    assert audit.writes(CLI) == []

    fleet.cli("install", "--identity", "first")
    host.request("GET", "/apis/types.kubefed.io/v1beta1/federatedservices")  # At once.
    assert len(host.list(TYPE_CONFIG, SYSTEM)) == 10

    edit = {"syncController": {"adoptResources": "Disabled"}, "leaderElect": {"retryPeriod": "1s"}}
    settings = host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": edit})
    host.patch(TYPE_CONFIG, SYSTEM, "jobs.batch", {"spec": {"propagation": "Disabled"}})
    fleet.cli("disable", "secrets")
    audit = host.audit()
    again = fleet.cli("install")
    assert audit.writes(CLI) == []
    assert "secrets stays disabled" in again.stderr
    assert "adoptResources is Disabled" in again.stderr
    assert host.get(settings)["spec"] == settings["spec"]
    assert settings["spec"]["identity"] == "first"

    host.delete(TYPE_CONFIG, SYSTEM, "services")
    host.delete(CRD, "federatedconfigmaps.types.kubefed.io", wait=True)
    repaired = [
        line.partition("/")[2]
        for line in fleet.cli("install").stdout.splitlines()
        if "created" in line
    ]
    assert repaired == [
        "federatedconfigmaps.types.kubefed.io created",
        "services created",
    ]

    for flag, advice in [
        ("--scope=Namespaced", "cannot be changed"),
        ("--kubefed-namespace=other", f"add --kubefed-namespace {SYSTEM}"),
    ]:
        result = fleet.cli("install", flag, check=False)
        assert result.returncode == 1
        assert advice in result.stderr


def test_namespaced_control_planes_share_a_host(private_fleet):
    fleet = private_fleet(members=0, bare=True, controllers=())
    host = fleet.host
    fleet.cli("install", "--scope=Namespaced", "--kubefed-namespace=a")
    fleet.cli("install", "--scope=Namespaced", "--kubefed-namespace=b", "--type=cm", "--type=sts")
    assert len(host.list(TYPE_CONFIG, "a")) == 9
    assert names(host.list(TYPE_CONFIG, "b")) == {"configmaps", "statefulsets.apps"}
    refused = fleet.cli("enable", "clusterroles", "--kubefed-namespace=a", check=False)
    assert "is cluster-scoped" in refused.stderr

    resources = {}
    for namespace in "ab":
        body = federated("ConfigMap", namespace, "app")
        body["metadata"]["finalizers"] = ["kubefed.io/sync-controller"]
        resources[namespace] = host.apply(body)
    everywhere = fleet.cli("status", "-A", "-o", "json", "--kubefed-namespace=a").stdout
    assert [each["namespace"] for each in json.loads(everywhere)["resources"]] == ["a"]
    assert "manages only namespace a" in fleet.cli("status", "--kubefed-namespace=a").stdout
    fleet.cli(
        "join", "self", "--cluster-context=kind-host", "--token-ttl=1h", "--kubefed-namespace=a"
    )
    for namespace, reached in ("a", True), ("default", False):
        body = json.dumps(plain("ConfigMap", namespace, "new"))
        shown = fleet.cli(
            "diff", "-f", "-", "--all-clusters", "--kubefed-namespace=a", input=body, check=False
        )
        assert (shown.returncode, "in self" in shown.stdout) == (1, reached), shown

    fleet.cli("uninstall", "--yes", "--kubefed-namespace=a")
    assert host.list("FederatedConfigMap") == [resources["b"]]
    assert {config["metadata"]["namespace"] for config in host.list(TYPE_CONFIG)} == {"b"}

    fleet.cli("uninstall", "--yes", "--kubefed-namespace=b")
    assert host.list(CRD) == []
    assert host.get("Namespace", "b")["status"]["phase"] == "Active"


def test_uninstalling_leaves_every_copy_running(private_fleet):
    fleet = private_fleet(members=1)
    host, member = fleet.host, fleet.member1
    namespace = fleet.new_namespace()
    for controller_runs in (True, False):
        copies = []
        for kind in KINDS:
            within = None if kind == "ClusterRole" else namespace
            fleet.propagated(host.apply(federated(kind, within, "app", {}, selector={})))
            copies += [(cluster, cluster.get(kind, within, "app")) for cluster in (host, member)]
        foreign = member.apply(another_federations_copy(namespace))
        if controller_runs:
            copies.append((member, member.get("Namespace", namespace)))
            fleet.cli("disable", "secrets")
            audit = host.audit()
            assert "add --yes" in fleet.cli("uninstall", check=False).stderr
            assert audit.writes(CLI) == []
        else:
            fleet.controller.stop()
            fleet.join("dead", endpoint=dead_endpoint())
            fleet.join("member1", token=token_limited_to(member, namespace, [*KINDS, "Namespace"]))
            host.delete("FederatedConfigMap", namespace, "app")  # Its finalizer holds it.
            assert "in member1: 4" in fleet.cli("uninstall", "--dry-run").stdout
            assert all(cluster.get(copy) == copy for cluster, copy in copies)

        result = fleet.cli("uninstall", "--yes")

        assert ("copies in dead will keep running" in result.stderr) != controller_runs
        assert ("member1 refused us access to deployments" in result.stderr) != controller_runs
        assert host.list(CRD) == []
        assert host.list("Secret", SYSTEM) == []
        for cluster, copy in copies:
            metadata = cluster.get(copy)["metadata"]
            assert metadata["uid"] == copy["metadata"]["uid"]
            assert "deletionTimestamp" not in metadata
            assert "federation.k8s.io" not in str(
                [metadata.get("labels"), metadata.get("annotations")]
            )
        assert member.get(foreign) == foreign
        if controller_runs:
            fleet.controller.stop()
            fleet.set_up()
            fleet.propagated(host.apply(federated("Namespace", namespace, namespace, selector={})))

    assert "not installed" in fleet.cli("uninstall").stdout


def test_a_confined_member_is_released_and_can_be_unjoined_afterwards(private_fleet):
    fleet = private_fleet(members=1)
    member, namespace = fleet.member1, fleet.new_namespace()
    context = "--cluster-context=kind-member1"
    flags = "--error-on-existing=false", "--host-cluster-name=hq", f"--grant-namespace={namespace}"
    fleet.cli("join", "member1", context, *flags)
    fleet.propagate(federated("ConfigMap", namespace, "app", {}, clusters=["member1"]))

    uninstalled = fleet.cli("uninstall", "--yes")
    assert member.standing("ConfigMap", namespace, "app") == "unmarked"
    assert "refused" not in uninstalled.stderr

    for guess, advice in ([], "add --cluster-context"), ([context], "--host-cluster-name"):
        assert advice in fleet.cli("unjoin", "member1", *guess, check=False).stderr
    assert member.get("ServiceAccount", SYSTEM, "member1-hq")
    (command,) = re.findall("federation (unjoin member1 .*)", uninstalled.stdout)
    fleet.cli(*command.replace("CONTEXT", "kind-member1").split())
    for kind in "ServiceAccount", "Secret", "ClusterRoleBinding", "RoleBinding":
        assert not [name for name in names(member.list(kind)) if "member1-hq" in name]


def token_limited_to(cluster, namespace, kinds):
    account = f"--serviceaccount={namespace}:default"
    resources = ",".join(f"{kind.lower()}s" for kind in kinds)
    cluster.kubectl("create", "clusterrole", "limited", "--verb=*", f"--resource={resources}")
    cluster.kubectl("create", "clusterrolebinding", "limited", "--clusterrole=limited", account)
    return cluster.kubectl("create", "token", "default", "-n", namespace).stdout.strip()


def another_federations_copy(namespace):
    stamp = '{"federation":"other","uid":"u","generation":1,"hash":"h"}'
    metadata = {
        "name": "foreign",
        "namespace": namespace,
        "labels": {"federation.k8s.io/managed": "true"},
        "annotations": {"federation.k8s.io/stamp": stamp},
    }
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
