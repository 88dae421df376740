"""`federation status`, `wait` and `doctor`."""

import json

from tests.e2e.harness import (
    CLI,
    SYSTEM,
    annotated,
    condition,
    dead_endpoint,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
    unique,
)
from tests.e2e.harness.interactive import rows, running
from tests.e2e.harness.workloads import become_ready, deployment, image_in, report

PAUSED = "federation.k8s.io/paused"
STUCK = [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]


def test_status_shows_each_resource_in_each_member_and_says_why(fleet, namespace):
    opted_out = {"federation.k8s.io/managed": "false"}
    fleet.member1.create(plain("ConfigMap", namespace, "eu", labels=opted_out))
    eu = fleet.host.create(federated("ConfigMap", namespace, "eu", {}, selector={"region": "eu"}))
    both = fleet.host.create(
        federated("Secret", namespace, "both", {"stringData": {"k": "s3cr3t"}})
    )
    fleet.cluster_status(eu, "member1", "ManagedLabelFalse")
    fleet.propagated(both)
    fleet.host.patch(both, annotated(PAUSED, "true"))

    shown = fleet.cli("status", "-n", namespace).stdout
    table = rows(shown)
    assert table["member1"][0] == "Ready" and table["member1"][1].startswith("v1.")
    assert table["NAME"] == ["host", "member1", "member2", "NOTES"]
    assert table["configmap/eu"] == ["-", "ManagedLabelFalse", "-"]
    assert table["secret/both"] == ["-", "ok", "ok", "paused"]
    assert "\x1b" not in shown and "No controller" not in shown

    table = rows(fleet.cli("status", "cm", "eu", "-n", namespace).stdout)
    assert " ".join(table["member2"]) == "no needs region=eu, has region=us -"
    assert " ".join(table["member1"]).startswith("yes matches region=eu ManagedLabelFalse the obj")

    shown = fleet.cli("status", "secret/both", "-n", namespace, "-o", "json").stdout
    (resource,) = json.loads(shown)["resources"]
    assert resource["paused"] and resource["propagated"] and "s3cr3t" not in shown
    selected = {name: verdict["selected"] for name, verdict in resource["placement"].items()}
    assert selected == {"host": False, "member1": True, "member2": True}

    missing = fleet.cli("status", "cm/a,b", "-n", namespace, check=False)
    assert missing.returncode == 1 and "there is no FederatedConfigMap 'a,b'" in missing.stderr


def test_a_watch_follows_a_label_and_sums_up_a_large_fleet(fleet, namespace):
    tag = unique("tag")
    app = fleet.host.create(federated("ConfigMap", namespace, "app", {}, selector={}))
    fleet.host.patch(app, labelled("tag", tag))
    fleet.propagated(app)
    with running(fleet, "status", "-A", "-l", f"tag={tag}", "--watch") as watch:

        def latest():
            return " ".join(rows(watch.output)[namespace])

        eventually(latest, "configmap/app ok ok ok")
        for number in range(6):
            fleet.join(f"dead{number}", endpoint=dead_endpoint())
        eventually(latest, "configmap/app 3/9 ClusterNotReady in 6")
        assert f"namespace/{namespace}" not in watch.output

    for number in range(6, 13):
        fleet.join(f"dead{number}", endpoint=dead_endpoint())
    brief, wide = (rows(fleet.cli("status", "-n", namespace, *o).stdout) for o in ([], ["-owide"]))
    assert brief["dead12"][0] == "NotReady" and "member1" not in brief
    assert brief["3"][:4] == ["more", "members", "are", "ready;"]
    assert wide["member1"][0] == "Ready" and wide["configmap/app"][13:] == ["ok"] * 3


def test_wait_is_for_the_current_generation_and_names_who_lags(fleet, namespace, tmp_path):
    app = fleet.host.create(federated("ConfigMap", namespace, "app", {"data": {"k": "1"}}))
    fleet.propagated(app)
    wait = "wait", "cm/app", "-n", namespace, "--kubeconfig", tenant(fleet, namespace, tmp_path)

    fleet.controller.freeze()
    fleet.host.patch(app, {"spec": {"template": {"data": {"k": "2"}}}})
    stale = fleet.cli(*wait, "--timeout", "0", check=False)
    fleet.controller.thaw()
    assert stale.returncode == 1 and "not yet reported on generation 2" in stale.stderr

    fleet.propagated(app)
    fleet.member2.patch("ConfigMap", namespace, "app", labelled("kubefed.io/managed", "false"))
    fleet.cluster_status(app, "member2", "ManagedLabelFalse")
    late = fleet.cli(*wait, "--timeout", "200ms", check=False)
    assert late.returncode == 1 and "member2: ManagedLabelFalse: the object" in late.stderr
    assert "member1" not in late.stderr

    requests = fleet.host.audit()
    with running(fleet, *map(str, wait)) as waiting:
        eventually(lambda: requests.requests(CLI, verb="list", resource="federatedconfigmaps"))
        fleet.host.patch(app, placed_in("member1"))
        assert (waiting.finish(), waiting.output) == (0, "configmap/app propagated\n")

    seen = rows(fleet.cli("status", *wait[2:]).stdout)
    assert seen["configmap/app"] == ["-", "ok", "-"] and "MEMBER" not in seen
    unasked = fleet.cli(*wait, "--ready", check=False)
    assert unasked.returncode == 1 and "set spec.readiness" in unasked.stderr


def tenant(fleet, namespace, folder):
    """A kubeconfig that may read the federated resources of one namespace, and nothing else."""
    return fleet.tenant(namespace, folder, {"*": ["list", "watch"]})


def test_wait_for_ready_fails_early_on_a_halted_rollout(fleet, namespace):
    waves = [{"name": "canary", "clusterSelector": {"matchLabels": {"region": "eu"}}}]
    web = federated("Deployment", namespace, "web", deployment("web:1"), rollout={"waves": waves})
    fleet.host.create(web)
    with running(fleet, "wait", "-n", namespace, "--ready") as waiting:
        for member in fleet.members:
            become_ready(member, namespace, "web:1")
        assert waiting.finish() == 0
        assert rows(waiting.output)["deployment/web"] == ["ready"]

    fleet.host.patch(web, {"spec": {"template": deployment("web:2")}})
    eventually(lambda: image_in(fleet.member1, namespace), "web:2")
    with running(
        fleet, "wait", "deploy/web", "-n", namespace, "--ready", "--timeout=1h"
    ) as waiting:
        report(fleet.member1, namespace, ready=0, conditions=STUCK)
        assert waiting.finish() == 1
        assert "Halted: revision 2 failed in member1" in waiting.output

    row = rows(fleet.cli("status", "deploy", "-n", namespace).stdout)["deployment/web"]
    assert " ".join(row) == "0/2 - Failed WaitingForRollout revision 2 Halted"


def findings(fleet):
    result = fleet.cli("doctor", "-o", "json", check=False)
    found = json.loads(result.stdout)
    assert result.returncode == any(each["level"] == "failed" for each in found)
    assert all(each.get("remedy") for each in found if each["level"] != "ok")
    return "\n".join(f"{each['level']} {each['subject']}: {each['text']}" for each in found)


def test_doctor_finds_what_is_wrong_and_changes_nothing(fleet, namespace, enable, limit_rights):
    healthy = findings(fleet)
    for subject in ("controller", "KubeFed", "member host", "member member1", "member member2"):
        assert f"ok {subject}: " in healthy

    enable("limitranges")
    limits = fleet.host.create(federated("LimitRange", namespace, "limits", {"spec": {}}))
    fleet.propagated(limits)
    fleet.host.delete("FederatedTypeConfig", SYSTEM, "limitranges")
    fleet.observed(limits, until=lambda fresh: condition(fresh)["reason"] == "PropagationDisabled")
    fleet.host.delete(limits)
    fleet.join("dead", endpoint=dead_endpoint())
    fleet.wait_ready("dead", False)
    fleet.host.patch("KubeFedCluster", SYSTEM, "member1", annotated(PAUSED, "true"))
    limit_rights(fleet.member2, {"configmaps": ["get", "list", "watch", "create"]})
    fleet.controller.stop()
    metadata = {"name": "kubefed-controller-manager", "namespace": SYSTEM}
    kubefed = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
    fleet.host.create(kubefed | deployment("kubefed"))
    requests = [cluster.audit() for cluster in fleet.clusters.values()]
    try:
        sick = findings(fleet)
    finally:
        fleet.host.delete(kubefed)
        fleet.host.patch(limits, {"metadata": {"finalizers": None}})
    for expected in (
        "failed controller: none holds a Lease",
        "failed KubeFed: The Deployment kubefed-controller-manager runs KubeFed",
        "warning types: federatedlimitranges.types.kubefed.io has no type config",
        "failed member dead: not ready: ClusterNotReachable",
        "patch, delete configmaps",
        "warning member member2: its credentials expire at",
        "warning pauses: member member1 is paused",
        f"failed deletions: limitrange/limits -n {namespace} is stuck",
    ):
        assert expected in sick
    assert not [w for log in requests for w in log.writes(CLI) if "review" not in w.resource]
