"""`federation join` and `unjoin`."""

import json
from base64 import b64decode

import pytest
import yaml

from federation.clusters.tokens import claims_of
from tests.e2e.harness import (
    CLI,
    SYSTEM,
    ApiError,
    Cluster,
    dead_endpoint,
    eventually,
    federated,
    unique,
)
from tests.e2e.harness.interactive import running

AGAIN = "--error-on-existing=false"
MEMBER1 = "--cluster-context", "kind-member1"


@pytest.fixture
def name(fleet):
    """A name to join member1 under, beside the one that it has."""
    name = unique("paris")
    yield name
    if fleet.host.get("KubeFedCluster", SYSTEM, name):
        fleet.cli("unjoin", name, *MEMBER1)


def secret_of(fleet, name):
    secret = fleet.host.get("KubeFedCluster", SYSTEM, name)["spec"]["secretRef"]["name"]
    return fleet.host.get("Secret", SYSTEM, secret)


def as_controller(fleet, name):
    """member1, seen with the token that the host holds."""
    token = b64decode(secret_of(fleet, name)["data"]["token"]).decode()
    return Cluster(name, fleet.kubeconfig, fleet.member1.server, fleet.member1.ca_pem, token)


def may(cluster, verb, resource, group="", **attributes):
    attributes |= {"verb": verb, "resource": resource, "group": group}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    review = cluster.request("POST", path, {"spec": {"resourceAttributes": attributes}})
    return review["status"]["allowed"]


def traces(fleet, name):
    """All that is named after the member, on either side."""
    kinds = ["ServiceAccount", "Secret", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]
    objects = [obj for kind in kinds for obj in fleet.member1.list(kind)]
    objects += [*fleet.host.list("KubeFedCluster", SYSTEM), *fleet.host.list("Secret", SYSTEM)]
    names = (f"{obj['kind']} {obj['metadata']['name']}" for obj in objects)
    return {text for text in names if name in text}


def edited_kubeconfig(fleet, folder, edit):
    """A copy of the fleet's. `edit` gets it whole, and member1's cluster and user sections."""
    config = yaml.safe_load(fleet.kubeconfig.read_text())
    cluster, user = (
        next(entry[part] for entry in config[f"{part}s"] if entry["name"] == "kind-member1")
        for part in ("cluster", "user")
    )
    edit(config, cluster, user)
    (folder / "config").write_text(json.dumps(config))
    return "--kubeconfig", folder / "config"


def test_a_member_joins_with_an_account_of_its_own_and_leaves_with_its_copies(fleet, namespace):
    member = fleet.member1
    fleet.unjoin("member1")
    joined = fleet.cli("join", "member1", *MEMBER1, "--label", "region=eu,tier=a", "--label=x=")
    assert "loopback" in joined.stderr
    cluster = fleet.wait_ready("member1")
    assert cluster["metadata"]["labels"] == {"region": "eu", "tier": "a", "x": ""}
    assert secret_of(fleet, "member1")["data"].keys() == {"token"}
    controller = as_controller(fleet, "member1")
    assert claims_of(controller.token).account == (SYSTEM, "member1-kind-host")
    assert controller.token not in joined.stdout + joined.stderr
    app = federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, clusters=["member1"])
    fleet.propagated(fleet.host.create(app))

    wrong = fleet.cli("unjoin", "member1", "--cluster-context", "kind-member2", check=False)
    assert wrong.returncode == 1 and "not the cluster that was joined" in wrong.stderr
    left = fleet.cli("unjoin", "member1")  # The context is found by its address.
    assert "\n\nCopies left running in member1: " in left.stdout
    assert ["ConfigMap", namespace, "app"] in [line.split() for line in left.stdout.splitlines()]
    assert traces(fleet, "member1") == set()
    with pytest.raises(ApiError, match=r"Unauthorized|Forbidden"):
        controller.request("GET", "/api/v1/secrets")
    for survivor in (
        ("ConfigMap", namespace, "app"),
        ("Namespace", namespace),
        ("Namespace", SYSTEM),
    ):
        assert "deletionTimestamp" not in member.get(*survivor)["metadata"]


def test_dry_runs_and_manifests_change_nothing_and_manifests_can_be_completed(fleet, name):
    join = "join", name, *MEMBER1, "--endpoint", dead_endpoint(), "--label", "region=eu"
    assert "created (dry run)" in fleet.cli(*join, "--dry-run=true").stdout
    for_host = fleet.cli(*join, "-o", "yaml").stdout
    for_member = fleet.cli(*join, "-o", "yaml", "--for", "member").stdout
    assert traces(fleet, name) == set()
    assert not any("data" in doc for doc in yaml.safe_load_all(for_host + for_member))

    fleet.host.kubectl("apply", "-f", "-", input=for_host)
    fleet.member1.kubectl("apply", "-f", "-", input=for_member)
    fleet.cli("join", name, *MEMBER1, AGAIN)
    cluster = fleet.host.get("KubeFedCluster", SYSTEM, name)
    assert cluster["spec"] == yaml.safe_load(for_host)["spec"]
    assert cluster["metadata"]["labels"] == {"region": "eu"}
    assert may(as_controller(fleet, name), "*", "*", "*")

    everything = traces(fleet, name)
    assert fleet.cli("unjoin", name, *MEMBER1, "--dry-run").stdout.count("deleted (dry run)") == 6
    assert traces(fleet, name) == everything


def test_a_limited_short_lived_grant_is_enough_and_survives_joining_again(fleet):
    fleet.cli("join", "member1", *MEMBER1, AGAIN)
    fleet.cli("join", "member1", *MEMBER1, AGAIN, "--grant=enabled-types", "--token-ttl=1h")
    fleet.cli("join", "member1", *MEMBER1, AGAIN)
    controller = as_controller(fleet, "member1")
    claims = claims_of(controller.token)
    assert claims.expires - claims.issued == 3600
    assert not fleet.member1.get("Secret", SYSTEM, "member1-kind-host")
    tokens = {"subresource": "token", "namespace": SYSTEM}
    assert may(controller, "create", "serviceaccounts", name="member1-kind-host", **tokens)
    assert not may(controller, "create", "serviceaccounts", name="default", **tokens)
    assert not may(controller, "list", "nodes")
    assert not may(controller, "escalate", "clusterroles", "rbac.authorization.k8s.io")

    fleet.controller.restart()
    namespace = fleet.new_namespace()
    app = fleet.host.create(federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}))
    fleet.propagated(app)
    fleet.member1.patch("ConfigMap", namespace, "app", {"data": {"k": "drift"}})
    eventually(lambda: fleet.member1.get("ConfigMap", namespace, "app")["data"], {"k": "v"})
    fleet.host.delete(app, wait=True)
    assert not fleet.member1.get("ConfigMap", namespace, "app")
    fleet.host.delete("Namespace", namespace)
    fleet.cli("unjoin", "member1")


def test_a_member_confined_to_a_namespace_loses_its_other_rights_but_no_copy(fleet, namespace):
    outside = fleet.new_namespace()
    fleet.cli("join", "member1", *MEMBER1, AGAIN)
    earlier = fleet.host.create(federated("ConfigMap", outside, "app", {}))
    fleet.propagated(earlier)
    fleet.cli("join", "member1", *MEMBER1, AGAIN, "--grant-namespace", namespace, "--token-ttl=1h")
    fleet.cli("join", "member1", *MEMBER1, AGAIN, "--grant=enabled-types")
    controller = as_controller(fleet, "member1")
    assert not may(controller, "list", "configmaps")
    assert not may(controller, "get", "secrets", namespace=SYSTEM)

    for place in outside, namespace:
        fleet.propagated(fleet.host.create(federated("ConfigMap", place, "later", {})))
    assert fleet.member1.get("ConfigMap", namespace, "later")
    assert not fleet.member1.get("ConfigMap", outside, "later")
    assert fleet.member1.get("ConfigMap", outside, "app")
    fleet.cli("unjoin", "member1")
    assert traces(fleet, "member1") == set()
    fleet.host.delete("Namespace", outside)


def test_a_namespaced_control_plane_gets_its_namespace_and_no_other(fleet, name):
    home = unique("team")
    fleet.host.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}})
    config = {"apiVersion": "core.kubefed.io/v1beta1", "kind": "KubeFedConfig"}
    metadata = {"name": "kubefed", "namespace": home}
    fleet.host.create(config | {"metadata": metadata, "spec": {"scope": "Namespaced"}})
    flags = *MEMBER1, "--kubefed-namespace", home, "--host-cluster-context", "kind-host"
    fleet.cli("join", name, *MEMBER1, "--host-cluster-name", "hq")
    of_the_other_plane = traces(fleet, name)
    fleet.cli("join", name, *flags, "--secret-name", "mine", "--host-cluster-name", "hq")
    token = b64decode(fleet.host.get("Secret", home, "mine")["data"]["token"]).decode()
    assert claims_of(token).account == (home, f"{name}-hq")
    controller = Cluster(name, fleet.kubeconfig, fleet.member1.server, fleet.member1.ca_pem, token)
    assert may(controller, "*", "*", "*", namespace=home)
    assert controller.request("GET", f"/api/v1/namespaces/{home}")["metadata"]["uid"]
    assert not may(controller, "list", "secrets")
    assert not may(controller, "get", "secrets", namespace="default")
    fleet.cli("unjoin", name, *flags)
    assert traces(fleet, name) == of_the_other_plane
    for cluster in fleet.host, fleet.member1:
        cluster.delete("Namespace", home)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "--cluster-context (kind-host, "),
        ([*MEMBER1, "--label", "a b=c"], "metadata.labels"),
        ([*MEMBER1, "--host-cluster-name", "a:b"], "cannot be --host-cluster-name"),
        ([*MEMBER1, "--token-ttl", "1m"], "10m or more"),
        ([*MEMBER1, "--secret-name", "member2", AGAIN], "is member2's"),
        ([*MEMBER1, "--endpoint", "ftp://127.0.0.1"], "https://HOST:PORT"),
        ([*MEMBER1, "--kubefed-namespace", "default"], "federation install"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(fleet, name, flags, complaint):
    audit = fleet.member1.audit()
    result = fleet.cli("join", name, *flags, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert complaint in result.stderr
    assert audit.writes(CLI) == []


def test_a_name_goes_to_another_cluster_only_after_asking(fleet, name):
    def identity():
        return fleet.wait_ready(name)["status"]["identity"]

    fleet.cli("join", name, *MEMBER1)
    first, audits = identity(), [fleet.host.audit(), fleet.member2.audit()]
    elsewhere = "join", name, "--cluster-context", "kind-member2", AGAIN
    refused = fleet.cli(*elsewhere, check=False)
    assert refused.returncode == 1 and "add --yes" in refused.stderr
    with running(fleet, *elsewhere) as asking:
        asking.expect(f"Replace the cluster behind {name}?")
        asking.answer("n")
        assert asking.finish() == 1
    assert [audit.writes(CLI) for audit in audits] == [[], []]
    assert "is not the cluster that was joined" in fleet.cli(*elsewhere, "--dry-run").stderr

    fleet.cli(*elsewhere, "--yes")
    eventually(lambda: identity() != first)
    fleet.cli("unjoin", name, "--cluster-context", "kind-member2")
    fleet.cli("unjoin", name, *MEMBER1)


def test_a_join_that_fails_half_way_is_undone(fleet, name, tmp_path):
    def as_editor(config, cluster, user):
        user["as"] = name

    kinds = ["namespaces", "serviceaccounts", "secrets", "clusterroles", "clusterrolebindings"]
    rights = "--verb=get,list,create,patch,delete", f"--resource=rolebindings,{','.join(kinds)}"
    role = unique("editor")
    fleet.member1.kubectl("create", "clusterrole", role, *rights)
    fleet.member1.kubectl(
        "create", "clusterrolebinding", role, "--clusterrole", role, "--user", name
    )
    config = edited_kubeconfig(fleet, tmp_path, as_editor)
    result = fleet.cli("join", name, *MEMBER1, *config, check=False)
    fleet.member1.kubectl("delete", "clusterrole,clusterrolebinding", role)
    assert "ServiceAccount" in result.stdout
    assert "context kind-member1: " in result.stderr and "forbidden" in result.stderr
    assert traces(fleet, name) == set()


def test_an_unreachable_member_leaves_by_force_and_is_revoked_later(fleet, name, tmp_path):
    def like_eks(config, cluster, user):
        config["contexts"][0]["name"] = config["current-context"] = "arn:aws:eks:1:cluster/HQ"

    config = edited_kubeconfig(fleet, tmp_path, like_eks)
    fleet.cli("join", name, *MEMBER1, *config)
    assert AGAIN in fleet.cli("join", name, *MEMBER1, check=False).stderr

    edited_kubeconfig(
        fleet, tmp_path, lambda _, cluster, __: cluster.update(server=dead_endpoint())
    )
    assert "--force" in fleet.cli("unjoin", name, *MEMBER1, *config, check=False).stderr
    assert f"KubeFedCluster {name}" in traces(fleet, name)
    forced = fleet.cli("unjoin", name, *MEMBER1, *config, "--force")
    assert f"ServiceAccount {name}-arn-aws-eks-1-cluster-hq" in traces(fleet, name)
    remedy = forced.stderr.split("`")[1].replace("CONTEXT", "kind-member1")
    fleet.cli(*remedy.split()[1:])
    assert traces(fleet, name) == set()


def test_unjoin_spares_a_secret_that_another_member_uses(fleet, name):
    fleet.join(name, fleet.member1, secretRef={"name": "member1"})
    fleet.host.delete("Secret", SYSTEM, name)
    result = fleet.cli("unjoin", name)
    assert "nothing was revoked" in result.stderr and "stays on the host" in result.stderr
    assert fleet.host.get("Secret", SYSTEM, "member1")


def test_the_admins_proxy_password_is_not_sent_to_the_host(fleet, name, tmp_path):
    proxy = dead_endpoint().replace("https://", "http://me:hunter2@")
    config = edited_kubeconfig(fleet, tmp_path, lambda _, c, __: c.update({"proxy-url": proxy}))
    join = "join", name, *MEMBER1, *config, "-o", "yaml"
    refused = fleet.cli(*join, check=False)
    assert "your own credentials" in refused.stderr and "hunter2" not in refused.stderr
    printed = fleet.cli(*join, "--proxy-url", proxy)
    assert yaml.safe_load(printed.stdout)["spec"]["proxyURL"] == proxy.replace("me:hunter2@", "")
    assert "hunter2" not in printed.stdout + printed.stderr
