"""Promise 15: one tenant cannot hurt another."""

import json

from tests.e2e.harness import SYSTEM, annotated, cluster_entry, condition, eventually, federated

# A server parses 10,000 levels, of which the resource, its spec and its template take three.
DEEPEST_STORED = 10_000 - 3


def with_env(env, **container):
    return {
        "spec": {"template": {"spec": {"containers": [{"name": "app", "env": env, **container}]}}}
    }


def state(obj):
    return cluster_entry(obj, "member1").get("status")


def holders(fleet):
    return [lease["spec"]["holderIdentity"] for lease in fleet.host.list("Lease", SYSTEM)]


def test_promise_15_a_large_resource_is_served_and_a_larger_one_refused(fleet, namespace):
    template = with_env([{"name": f"V{n}", "value": "old"} for n in range(3000)], image="app")
    template["spec"]["selector"] = {"matchLabels": {"app": "large"}}
    template["spec"]["template"]["metadata"] = {"labels": {"app": "large"}}
    overrides = [
        {"clusterSelector": {}, "merge": with_env([{"name": f"V{n}", "value": "new"}])}
        for n in range(1000)
    ]
    leaders = holders(fleet)
    large = fleet.propagate(
        federated(
            "Deployment", namespace, "large", template, clusters=["member1"], overrides=overrides
        )
    )
    copy = fleet.member1.get("Deployment", namespace, "large")
    env = copy["spec"]["template"]["spec"]["containers"][0]["env"]
    assert [variable["value"] for variable in env] == ["new"] * 1000 + ["old"] * 2000

    # An operation on a list makes the next merge index it again.
    first = {"path": "/spec/template/spec/containers/0/env/0/value", "value": "patched"}
    costly = [override | {"clusterOverrides": [first]} for override in overrides]
    fleet.host.patch(large, {"spec": {"overrides": costly}})
    refusal = fleet.cluster_status(large, "member1", "ComputeResourceFailed")["message"]
    assert "limit of 500,000 steps" in refusal

    # Nothing of a spec past the limits is acted on, not even its placement.
    nowhere = {"matchLabels": {f"key{n}": "v" for n in range(3000)}}
    placement = {"clusters": None, "clusterSelector": nowhere}
    fleet.host.patch(large, {"spec": {"overrides": None, "placement": placement}})
    problem = condition(fleet.observed(large))
    assert problem["reason"] == "InvalidSpec" and "5,000 keys and values" in problem["message"]

    fleet.propagate(federated("ConfigMap", namespace, "neighbour"))
    assert fleet.member1.get(copy) == copy
    assert holders(fleet) == leaders


def test_promise_15_a_member_that_is_down_is_rendered_for_when_it_returns(fleet, namespace):
    template = {"data": {"k": "${cluster.name} in ${cluster.labels.zone}"}}
    fleet.patch_member("member1", {"metadata": {"labels": {"zone": "a"}}})
    app = fleet.host.create(federated("ConfigMap", namespace, "app", template, substitute=True))
    fleet.cluster_status(app, "member2", "ApplyOverridesFailed")

    with fleet.away("member2"):
        # Only a rendering finds that the label is missing.
        fleet.cluster_status(app, "member2", "ClusterNotReady")
        fleet.patch_member("member2", {"metadata": {"labels": {"zone": "b"}}})
        fleet.host.patch(app, {"spec": {"template": {"data": {"more": "1"}}}})
        fleet.cluster_status(app, "member1", None)
    fleet.propagated(app)
    copies = [member.get("ConfigMap", namespace, "app")["data"] for member in fleet.members]
    assert copies == [{"k": "member1 in a", "more": "1"}, {"k": "member2 in b", "more": "1"}]


def test_promise_15_deep_nesting_breaks_no_command(fleet, namespace):
    # Annotations hold JSON as text, which the server does not limit.
    options = {"kubefed.io/deleteoption": '{"unknown":' + "[" * 100_000}
    fleet.propagate(federated("ConfigMap", namespace, "annotated", annotations=options))
    deep = federated("ConfigMap", namespace, "deep", {"nested": "HERE"})
    path, host = fleet.host.path(deep), fleet.host
    text = json.dumps(deep).replace('"HERE"', "[" * DEEPEST_STORED + "]" * DEEPEST_STORED)
    host.kubectl("create", "--raw", path.removesuffix("/deep"), "-f", "-", input=text)
    try:
        eventually(lambda: "nests deeper" in host.kubectl("get", "--raw", path).stdout)
        assert "InvalidSpec" in fleet.cli("status", "-A").stdout
        assert "configmap/deep" in fleet.cli("doctor", check=False).stdout
        assert "No removal is held" in fleet.cli("approve", "member1").stdout
        assert "correct the kubefed.io/del" in fleet.cli("drain", "member1", "--dry-run").stdout
        listed = fleet.cli("get", "fcm", "-n", namespace, "--cluster=host", "-oyaml", check=False)
        assert "name: annotated" in listed.stdout and "name: deep" not in listed.stdout
        assert f"{namespace}/deep nests deeper" in listed.stderr
    finally:
        # Other tests could not decode a list that holds it.
        host.kubectl("delete", "--raw", path)
        eventually(lambda: "NotFound" in host.kubectl("get", "--raw", path, check=False).stderr)
        host.patch("FederatedConfigMap", namespace, "annotated", annotated(*options, None))


def test_promise_15_no_spec_reaches_outside_its_namespace(fleet, namespace):
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": "u"}
    metadata = {"name": "${cluster.name}", "namespace": "default", "ownerReferences": [owner]}
    elsewhere = {"kind": "Secret", "metadata": metadata}
    merges = {
        "merged": elsewhere,
        # An apply is parsed as YAML, where an unquoted << would merge its value into the object.
        "yaml": {"<<": elsewhere},
        "case": {"Metadata": metadata},
        "path": {"apiVersion": "v1/namespaces/default/secrets/x?a=/v1"},
        "query": {"apiVersion": "v1?a=#"},
    }
    audit = fleet.member1.audit()
    states = {}
    for name, merge in merges.items():
        overrides = [{"clusterName": "member1", "merge": merge}]
        spec = {"clusters": ["member1"], "overrides": overrides, "substitute": True}
        app = fleet.host.create(federated("ConfigMap", namespace, name, **spec))
        fresh = fleet.observed(app, until=lambda obj: state(obj) != "Propagating")
        states[name] = state(fresh)

    assert states == {
        "merged": None,
        **dict.fromkeys(["yaml", "case"], "CreationFailed"),
        **dict.fromkeys(["path", "query"], "ComputeResourceFailed"),
    }
    assert "ownerReferences" not in fleet.member1.get("ConfigMap", namespace, "merged")["metadata"]
    assert {write.name for write in audit.writes(namespace=namespace)} == {"merged", "yaml", "case"}
    assert audit.writes(namespace="default") == []
