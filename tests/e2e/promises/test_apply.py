"""Promise 12 at the command line: no slip in `apply` or `federate` deletes or spreads a copy."""

import pytest
import yaml

from federation.admin.manifests import to_yaml
from tests.e2e.harness import annotated, condition, federated, placed_in, plain
from tests.e2e.harness.interactive import running

PROTECTED = "federation.k8s.io/protected"
IN_MEMBER1 = {"clusters": [{"name": "member1"}]}


@pytest.fixture
def apply(fleet, namespace):
    def apply(bodies, *flags, exits=0, command="apply"):
        """Returns all that it printed."""
        arguments = command, "-f", "-", "-n", namespace, *flags
        result = fleet.cli(*arguments, input=to_yaml(bodies), check=False)
        assert result.returncode == exits, result.stdout + result.stderr
        return " ".join((result.stdout + result.stderr).split())

    return apply


def settings(value="1", name="app", **fields):
    return plain("ConfigMap", None, name, data={"k": value}, **fields)


def claim(namespace, **fields):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return plain("PersistentVolumeClaim", namespace, "data", spec=spec, **fields)


def test_promise_12_a_mistyped_selector_writes_nothing(fleet, namespace, apply):
    apply([settings()], "--selector=region=eu")
    before = fleet.propagated("FederatedConfigMap", namespace, "app")

    for flags, exits in ([], 1), (["--dry-run"], 0):
        said = apply(
            [settings(name="new"), settings()], "--selector=region=ue", *flags, exits=exits
        )
        assert f"delete ConfigMap {namespace}/app in member1" in said
        assert "region=ue matches no member" in said
        assert "--yes" in said
    assert [r["spec"] for r in fleet.host.list("FederatedConfigMap", namespace)] == [before["spec"]]


def test_promise_12_an_answer_covers_only_what_was_shown(fleet, namespace, tmp_path):
    app = fleet.propagate(federated("ConfigMap", namespace, "app", {}, selector={}))
    (file := tmp_path / "app.yaml").write_text(to_yaml([settings()]))

    def answer(word, meanwhile=lambda: None):
        with running(fleet, "apply", "-f", file, "-n", namespace, "--clusters=member1") as command:
            command.expect("Apply all the same?")
            meanwhile()
            command.answer(word)
            return command.finish()

    assert answer("n") == 1
    # Another tool's selector is removed by a patch, and its list is replaced by an apply.
    listed = {"clusterSelector": None, "clusters": [{"name": "member1"}, {"name": "member2"}]}
    assert answer("y", lambda: fleet.host.patch(app, {"spec": {"placement": listed}})) == 1
    wider = placed_in("host", "member1", "member2")
    assert answer("y", lambda: fleet.host.patch(app, wider)) == 1
    assert fleet.propagated(app)["spec"]["placement"] == wider["spec"]["placement"]

    assert answer("y", lambda: fleet.host.update_status(app, {"readyClusters": "0/3"})) == 0
    assert fleet.propagated(app)["spec"]["placement"] == IN_MEMBER1


def test_promise_12_yes_approves_no_hold(fleet, namespace, apply, enable):
    enable("persistentvolumeclaims")
    data = federated("PersistentVolumeClaim", namespace, "data", {"spec": claim(None)["spec"]})
    fleet.propagate(data)
    chart = [plain("Namespace", None, namespace)]

    said = apply(chart, "--clusters=member1", exits=1)
    assert f"{namespace}/data in member2 (its data may be lost)" in said
    apply(chart, "--clusters=member1", "--yes")
    fleet.cluster_status(data, "member2", "RemovalHeld")
    assert fleet.member2.standing(claim(namespace)) == "managed"

    # A claim with a keep mark outlives its resource, which a prune might delete.
    keep = {"argocd.argoproj.io/sync-options": "Prune=false,Delete=false"}
    apply([claim(None, annotations=keep)])
    fleet.host.delete(data, wait=True)
    assert fleet.standings(claim(namespace)) == ["unmarked", "unmarked"]


def test_promise_12_a_recreation_is_asked_about(fleet, namespace, apply):
    marked = {"annotations": {"federation.k8s.io/recreate": "true"}, "immutable": True}
    apply([settings(**marked)], "--clusters=member1")
    fleet.propagated("FederatedConfigMap", namespace, "app")

    said = apply([settings("2", **marked)], exits=1)
    assert f"recreate ConfigMap {namespace}/app in member1" in said
    apply([settings(**marked, labels={"harmless": "edit"})])

    fleet.patch_member("member1", {"spec": {"secretRef": {"name": "missing"}}})
    assert "cannot tell whether" in apply([settings("2", **marked)], exits=1)
    apply([settings(**marked, labels={"harmless": "edit"}), settings(name="unmarked")])


def test_promise_12_what_is_left_out_stays_as_stored(fleet, namespace, apply, tmp_path):
    def secret(value, name="db"):
        return plain("Secret", None, name, stringData={"k": value})

    def policy(**fields):
        (tmp_path / "policy.yaml").write_text(yaml.safe_dump(fields))
        return f"--policy={tmp_path / 'policy.yaml'}"

    def stored(name="db"):
        resource = fleet.propagated("FederatedSecret", namespace, name)
        resource["spec"].pop("template")
        return resource["spec"], resource["metadata"].get("annotations")

    operation = {"op": "add", "path": "/stringData/own", "value": "1"}
    overrides = [{"clusterName": "member1", "clusterOverrides": [operation]}]
    marks = {PROTECTED: "true"}
    apply([secret("1")], "--clusters=member1", policy(overrides=overrides, annotations=marks))

    rotated = [secret("2"), secret("1", "second")]
    assert "member2" not in apply(rotated, command="diff", exits=1)
    apply(rotated)
    assert stored() == ({"placement": IN_MEMBER1, "overrides": overrides}, marks)
    apply([secret("1", "alone")])
    assert stored("second") == stored("alone") == ({"placement": IN_MEMBER1}, None)
    assert fleet.member2.list("Secret", namespace) == []

    fleet.host.patch("FederatedSecret", namespace, "db", annotated("by-hand", "x"))
    drops = policy(overrides=[], annotations={PROTECTED: None, "by-hand": None})
    apply([secret("2")], "--all-clusters", drops)
    assert stored() == ({"placement": {"clusterSelector": {}}}, None)
    assert "placed differently" in apply([secret("1", "undecided")], exits=1)


def test_promise_12_a_tenant_is_asked_about_any_change_of_placement(
    fleet, namespace, apply, tmp_path
):
    tenant = f"--kubeconfig={fleet.tenant(namespace, tmp_path, {'federatedconfigmaps': ['*']})}"

    assert "may not see where" in apply([settings()], tenant, exits=1)
    apply([settings()], tenant, "--clusters=member1")
    assert "changes its placement" in apply([settings()], tenant, "--clusters=membre1", exits=1)
    apply([settings("2")], tenant)
    assert fleet.host.get("FederatedConfigMap", namespace, "app")["spec"]["placement"] == IN_MEMBER1


def test_promise_12_printed_output_leaves_a_shared_namespace_alone(fleet, namespace):
    other = fleet.propagate(federated("ConfigMap", namespace, "other", {}))

    def uids():
        return [m.get("ConfigMap", namespace, "other")["metadata"]["uid"] for m in fleet.members]

    before = uids()
    shared = fleet.host.get("FederatedNamespace", namespace, namespace)
    chart = to_yaml([plain("Namespace", None, namespace), settings()])
    command = "federate", "-f", "-", "-t", "-n", namespace, "--clusters=member1"
    printed = fleet.cli(*command, input=chart).stdout

    fleet.host.kubectl("apply", "-f", "-", input=printed)
    fleet.cli("apply", "-f", "-", input=printed)
    fleet.propagated("FederatedConfigMap", namespace, "app")
    assert fleet.host.get(shared)["spec"] == shared["spec"]

    # Output from an earlier release had the FederatedNamespace, so regenerating it prunes that.
    assert "Namespace" in [body["kind"] for body in yaml.safe_load_all(printed)]
    fleet.host.delete(shared, wait=True)
    fleet.observed(other, until=lambda obj: condition(obj)["reason"] == "NamespaceNotFederated")
    fleet.cli("federate", "namespace", namespace)
    fleet.propagated(other)
    assert uids() == before
