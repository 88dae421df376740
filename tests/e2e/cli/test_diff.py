"""`federation diff` says what the controller then does, and writes nothing."""

import copy
import os
import re
import subprocess
from base64 import b64encode

import pytest

from federation.admin.manifests import to_yaml
from tests.e2e.harness import SYSTEM, dead_endpoint, eventually, federated, unique
from tests.e2e.harness.commands import FEDERATION, environment
from tests.e2e.harness.ordinary import custom_crd, deployment, plain

MEMBERS = "--clusters=member1,member2"


@pytest.fixture
def run(fleet, namespace):
    def run(command, bodies, *flags, exits=None):
        arguments = command, "-f", "-", "-n", namespace, *flags
        result = fleet.cli(*arguments, input=to_yaml(bodies), check=exits is None)
        assert result.returncode == (exits or 0), result.stdout + result.stderr
        return result

    return run


def headings(result):
    return [" ".join(h.split()) for h in re.findall(r"^[a-z]+ +[A-Z].*", result.stdout, re.M)]


def edits(result):
    return [" ".join(line.split()) for line in re.findall(r"^    [-+].*", result.stdout, re.M)]


def test_the_life_of_a_resource(fleet, namespace, run):
    def settings(value):
        return [plain("ConfigMap", None, "app", data={"k": value, "same": "s"})]

    label = f"ConfigMap {namespace}/app"
    assert headings(run("diff", settings("1"), MEMBERS, exits=1)) == [
        f"create {label} in member1, member2"
    ]
    assert fleet.host.list("FederatedConfigMap", namespace) == []
    assert fleet.member1.get("ConfigMap", namespace, "app") is None

    run("apply", settings("1"), MEMBERS)
    fleet.propagated("FederatedConfigMap", namespace, "app")
    assert run("diff", settings("1"), MEMBERS, exits=0).stdout == ""

    result = run("diff", settings("[red]\x1b"), "--clusters=member1", exits=1)
    assert headings(result) == [f"change {label} in member1", f"delete {label} in member2"]
    assert edits(result) == ['- k: "1"', r'+ k: "[red]\e"']


def test_what_kubectl_applied_is_replaced_and_not_mixed_in(fleet, namespace, run):
    override = {"member1": [{"path": "/data/k", "value": "own"}]}
    old = federated(
        "ConfigMap", namespace, "app", {"data": {"k": "v", "old": "x"}}, overrides=override
    )
    fleet.host.kubectl("apply", "-f", "-", input=to_yaml([old]))
    fleet.propagated(old)
    new = federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, selector={"region": "eu"})

    result = run("diff", [new], exits=1)
    assert [heading.split()[0] for heading in headings(result)] == ["change", "delete"]
    assert edits(result) == ["- old: x"]
    assert "keeps spec.overrides" in result.stderr
    run("apply", [new], "--yes")
    assert fleet.propagated(new)["spec"] == new["spec"] | {"overrides": old["spec"]["overrides"]}
    assert run("apply", [new]).stdout.endswith(" unchanged\n")


def test_an_adoption_is_foretold_exactly(fleet, namespace, run):
    old = deployment(namespace, "web", replicas=5, minReadySeconds=9, revisionHistoryLimit=3)
    old["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    old["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "side:1"})
    before = fleet.member1.create(old, manager="helm")
    fleet.member2.create(deployment(namespace, "web"), manager="kubectl-create")
    new = [deployment(None, "web")]

    result = run("diff", new, "--clusters=member1", exits=1)
    assert headings(result) == [
        f"adopt Deployment {namespace}/web in member1 (from Helm release shop)"
    ]
    assert fleet.member1.get(before) == before
    assert "adoption is off" in run("diff", new, MEMBERS, "--no-adopt", exits=1).stdout

    run("apply", new, "--clusters=member1")
    fleet.propagated("FederatedDeployment", namespace, "web")
    after = fleet.member1.get(before)
    assert after["spec"]["replicas"] == 5
    lines = [to_yaml([body["spec"]]).splitlines() for body in (before, after)]
    gone, come = (
        {line.strip(" -") for line in a} - {line.strip(" -") for line in b}
        for a, b in (lines, lines[::-1])
    )
    foretold = {sign: {e[1:].strip(" -") for e in edits(result) if e[0] == sign} for sign in "-+"}
    assert {"minReadySeconds: 9", "name: side"} <= gone <= foretold["-"]
    assert foretold["+"] == come
    assert "replicas: 5" not in foretold["-"]


def test_fields_that_exclude_each_other_are_no_failure(fleet, namespace, run):
    def web(source, **spec):
        body = deployment(namespace, "web", **spec)
        body["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", **source}]
        return body

    fleet.member1.create(web({"value": "a"}))
    new = web(
        {"valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}, strategy={"type": "Recreate"}
    )
    result = run("diff", [new], "--clusters=member1", exits=1)
    assert {"- value: a", "+ valueFrom:", "- rollingUpdate:", "+ type: Recreate"} <= {
        *edits(result)
    }


def test_a_new_strategy_displaces_the_default_of_a_copy_that_is_ours(fleet, namespace, run):
    run("apply", [deployment(None, "web")], "--clusters=member1")
    fleet.propagated("FederatedDeployment", namespace, "web")
    new = deployment(None, "web", strategy={"type": "Recreate"})
    result = run("diff", [new], "--clusters=member1", exits=1)
    assert headings(result) == [f"change Deployment {namespace}/web in member1"]
    assert {"- rollingUpdate:", "+ type: Recreate"} <= {*edits(result)}


def test_secret_values_are_masked(fleet, namespace, run):
    values = "first-value", "second-value", "third-value"
    old = plain("Secret", namespace, "db", stringData={"same": values[0], "key": values[1]})
    old["metadata"]["annotations"] = {"example.com/copy": values[1]}
    fleet.member1.kubectl("apply", "-f", "-", input=to_yaml([old]))
    new = [plain("Secret", None, "db", stringData={"same": values[0], "key": values[2]})]

    result = run("diff", new, MEMBERS, "--full", exits=1)
    assert {"- key: '*** (before)'", "+ key: '*** (after)'"} <= {*edits(result)}
    assert "(from kubectl)" in result.stdout
    new[0]["stringData"]["bad key"] = values[2]
    refused = run("diff", new, MEMBERS, exits=2)
    assert "data[bad key]" in refused.stdout
    printed = result.stdout + result.stderr + refused.stdout + refused.stderr
    for value in values:
        assert value not in printed
        assert b64encode(value.encode()).decode() not in printed


def test_a_change_of_labels_or_of_a_namespace_shows_what_would_move(fleet, namespace, run):
    fleet.configure(deletionBudget={"indirectRemovals": 1})
    for name, region in ("a", "eu"), ("b", "eu"), ("c", "us"):
        resource = federated("ConfigMap", namespace, name, {}, selector={"region": region})
        fleet.propagated(fleet.host.create(resource))
    member = fleet.host.get("KubeFedCluster", SYSTEM, "member1")
    member["metadata"]["labels"] = {"region": "us"}

    held = "held for `federation approve member1`"
    assert [
        h for h in headings(run("diff", [member], exits=1)) if "host" in h or namespace in h
    ] == [
        f"change KubeFedCluster {SYSTEM}/member1 on the host",
        f"delete ConfigMap {namespace}/a in member1 ({held})",
        f"delete ConfigMap {namespace}/b in member1 ({held})",
        f"create ConfigMap {namespace}/c in member1",
    ]

    del member["metadata"]["labels"]
    assert f"delete ConfigMap {namespace}/a in member1 ({held})" in headings(
        run("diff", [member], exits=1)
    )

    held = "held for `federation approve member2`"
    narrower = federated("Namespace", namespace, namespace, selector={"region": "eu"})
    assert headings(run("diff", [narrower], exits=1)) == [
        f"release Namespace {namespace} in host (it is the host's own)",
        f"delete Namespace {namespace} in member2 (if empty by then, else released; {held})",
        f"delete ConfigMap {namespace}/c in member2 ({held})",
    ]


def test_merges_and_immutable_fields(fleet, namespace, run):
    template = {"spec": deployment(None, "web")["spec"]}
    web = federated("Deployment", namespace, "web", template, clusters=["member1"])
    frozen = federated("ConfigMap", namespace, "c", {"immutable": True, "data": {"k": "a"}})
    run("apply", [web, frozen])
    fleet.propagated(web)
    fleet.propagated(frozen)

    pod = {"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:2"}]}}}}
    web["spec"]["overrides"] = [{"clusterName": "member1", "merge": pod}]
    frozen["spec"]["template"]["data"]["k"] = "b"
    result = run("diff", [web, frozen], exits=2)
    assert edits(result) == ["- - image: web:1", "+ - image: web:2"]
    assert re.search("^fail +ConfigMap .* in member1, member2 .*immutable", result.stdout, re.M)

    frozen["metadata"]["annotations"] = {"federation.k8s.io/recreate": "true"}
    result = run("diff", [frozen], exits=1)
    assert headings(result)[0].startswith("recreate ConfigMap")
    assert edits(result) == ["- k: a", "+ k: b"]


def test_what_waits_for_a_new_namespace_or_crd_is_created_unchecked(fleet, run):
    name, group = unique("e2e"), f"{unique('g')}.example.com"
    chart = [
        plain("ConfigMap", name, "c"),
        plain(f"Widget.{group}/v1", name, "w"),
        custom_crd(group),
    ]
    assert headings(run("diff", chart, "--clusters=member1", exits=1)) == [
        f"create Namespace {name} in member1",
        f"create CustomResourceDefinition widgets.{group} in member1",
        f"create ConfigMap {name}/c in member1 (no dry run until its namespace is there)",
        f"create Widget {name}/w in member1 (no dry run until its CRD is there)",
    ]
    assert fleet.host.get("Namespace", name) is None


def test_an_error_is_never_taken_for_a_difference(fleet, run):
    assert "stdin:2" in run("diff", [{"kind": "ConfigMap"}], exits=2).stderr
    fleet.join("dead", endpoint=dead_endpoint())
    result = run("diff", [plain("ConfigMap", None, "c")], exits=2)
    assert "dead could not be asked" in result.stderr
    assert headings(result)[0].endswith("in host, member1, member2")


def test_a_closed_pipe_is_no_error(fleet, namespace):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        result = subprocess.run(
            [*FEDERATION, "diff", "-f", "-"],
            input=to_yaml([plain("ConfigMap", namespace, "c")]),
            env=environment(fleet.kubeconfig),
            stdout=closed,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (result.returncode, result.stderr) == (1, "")


def test_a_kind_that_only_a_member_knows_is_checked_there(fleet, namespace, run):
    crd = custom_crd(group := f"{unique('g')}.example.com")
    strict = copy.deepcopy(crd)
    strict["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object"}
    widget = plain(f"Widget.{group}/v1", None, "w", spec={"new": 1})
    fleet.member1.create(strict)
    try:
        fleet.member1.list(f"Widget.{group}")
        one, two = headings(run("diff", [widget], MEMBERS, exits=2))
        assert re.match("fail Widget .* in member1 .*not declared in schema", one)
        assert re.match("fail Widget .* in member2 .*does not serve", two)
        both = headings(run("diff", [widget, crd], "--clusters=member1", exits=1))
        assert both[0].startswith("adopt CustomResourceDefinition")
        assert "its CRD changes too" in both[1]
    finally:
        fleet.member1.delete(strict)


def test_waves_pauses_and_schedules_are_shown_by_where_they_end(fleet, namespace, run):
    rollout = {"waves": [{"name": "canary", "clusterSelector": {"matchLabels": {"region": "us"}}}]}
    staged = federated("ConfigMap", namespace, "c", {"data": {"k": "a"}}, rollout=rollout)
    paused = federated("Secret", namespace, "s", {})
    web = federated("Deployment", namespace, "web", {"spec": deployment(None, "web")["spec"]})
    weights = {"member1": {"weight": 2}, "member2": {"weight": 1}}
    spec = {"targetKind": "FederatedDeployment", "totalReplicas": 6, "clusters": weights}
    kind = "ReplicaSchedulingPreference.scheduling.kubefed.io/v1alpha1"
    preference = plain(kind, namespace, "web", spec=spec | {"rebalance": True})
    run("apply", lot := [staged, paused, web, preference])
    for resource in staged, paused, web:
        fleet.propagated(resource)
    eventually(lambda: fleet.member1.get("Deployment", namespace, "web")["spec"]["replicas"], 4)
    run("diff", lot, exits=0)

    staged["spec"]["template"]["data"]["k"] = "b"
    paused["metadata"]["annotations"] = {"federation.k8s.io/paused": "true"}
    paused["spec"]["placement"]["clusters"].pop()
    preference["spec"]["totalReplicas"] = 9
    result = run("diff", [staged, paused, preference], exits=1)
    assert [heading.replace(f"{namespace}/", "") for heading in headings(result)] == [
        "change ReplicaSchedulingPreference web on the host",
        "change ConfigMap c in member1 (rollout: the rest)",
        "change ConfigMap c in member2 (rollout: canary)",
        "change Deployment web in member1",
        "change Deployment web in member2",
        "delete Secret s in member2 (paused, so not until resumed)",
    ]
    assert edits(result)[-4:] == [
        "- replicas: 4",
        "+ replicas: 6",
        "- replicas: 2",
        "+ replicas: 3",
    ]

    preference["spec"]["clusters"] = {"misspelt": {"weight": 1}}
    assert headings(run("diff", [preference], exits=1)) == [
        f"change ReplicaSchedulingPreference {namespace}/web on the host"
    ]


def test_a_rollback_and_an_undone_revision(fleet, namespace, run):
    def staged(value, soak):
        wave = {"name": "canary", "clusterSelector": {"matchLabels": {"region": "us"}}}
        rollout = {"waves": [wave | {"soak": soak}]}
        return federated("ConfigMap", namespace, "c", {"data": {"k": value}}, rollout=rollout)

    def values():
        return [each.get("ConfigMap", namespace, "c")["data"]["k"] for each in members]

    members, label = (fleet.member1, fleet.member2), f"ConfigMap {namespace}/c"
    run("apply", [staged("good", "0s")])
    fleet.cli("rollout", "status", "configmap/c", "-n", namespace)
    run("apply", [staged("bad", "1h")])
    eventually(values, ["good", "bad"])
    assert headings(run("diff", [staged("good", "1h")], exits=1)) == [
        f"change {label} in member2 (a rollback, so in all members at once)"
    ]

    fleet.cli("rollout", "pause", "configmap/c", "-n", namespace)
    assert "paused" in fleet.cli("rollout", "undo", "configmap/c", "-n", namespace).stderr
    fleet.cli("rollout", "resume", "configmap/c", "-n", namespace)
    eventually(values, ["good", "good"])
    (heading,) = headings(run("diff", [staged("bad", "1h")], exits=1))
    assert heading.startswith(f"hold {label} in member1, member2 (the rollout of this spec was")
