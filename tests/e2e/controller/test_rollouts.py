"""Readiness, staged rollouts and pauses."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

import yaml

from federation.sandbox import conda_program
from tests.e2e.harness import (
    SYSTEM,
    cluster_entry,
    condition,
    consistently,
    eventually,
    federated,
    refuse,
    webhook,
)
from tests.e2e.harness.workloads import become_ready, deployment, image_in, report

CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"region": "eu"}}}
STUCK = [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]


def ready_for(fleet, resource, reason):
    return fleet.observed(resource, until=lambda r: condition(r, "Ready")["reason"] == reason)


def released(fleet, namespace, **rollout):
    rollout = {"waves": [CANARY], **rollout}
    web = federated("Deployment", namespace, "web", deployment("web:1"), rollout=rollout)
    fleet.host.create(web)
    for member in fleet.members:
        become_ready(member, namespace, "web:1")
    ready_for(fleet, web, "Ready")
    return web


def images(fleet, namespace):
    return [image_in(member, namespace) for member in fleet.members]


def stored_revisions(fleet, uid):
    secrets = fleet.host.list(
        "Secret", SYSTEM, labelSelector=f"federation.k8s.io/revision-of={uid}"
    )
    return sorted(int(secret["metadata"]["name"].rpartition("-")[2]) for secret in secrets)


def argo_health(resource):
    """Runs the shipped health check in a real Lua."""

    def literal(value):
        if isinstance(value, dict):
            return "{" + ",".join(f"[ {literal(k)} ]={literal(v)}" for k, v in value.items()) + "}"
        if isinstance(value, list):
            return "{" + ",".join(map(literal, value)) + "}"
        return f"[==[{value}]==]" if isinstance(value, str) else str(value).lower()

    shipped = yaml.safe_load((Path(__file__).parents[3] / "deploy/argocd/health.yaml").read_text())
    (check,) = yaml.safe_load(shipped["data"]["resource.customizations"]).values()
    script = f"obj={literal(resource)}\nprint((function()\n{check['health.lua']}\nend)().status)"
    lua = [conda_program("lua", "lua"), "-"]
    return subprocess.run(lua, input=script, text=True, capture_output=True).stdout.strip()


def test_readiness_is_reported_and_churn_is_not(private_fleet):
    # It counts every list in a member, to which the clean-up of other tests would add.
    fleet = private_fleet()
    namespace = fleet.new_namespace()
    watches = fleet.member1.audit()
    web = federated("Deployment", namespace, "web", deployment("web:1", 9), readiness=True)
    fleet.propagated(fleet.host.create(web))
    become_ready(fleet.member1, namespace, "web:1")
    half = fleet.observed(web, until=lambda web: web["status"]["readyClusters"] == "1/2")
    assert condition(half, "Ready")["message"] == "not ready in member2"
    assert argo_health(half) == "Progressing"
    assert {request.resource for request in watches.requests(verb="list")} == {"deployments"}

    churn = fleet.host.audit()
    for ready in range(9):
        report(fleet.member2, namespace, ready)
    consistently(lambda: churn.writes(namespace=namespace, subresource="status"), [], seconds=0.5)

    report(fleet.member2, namespace)
    fleet.host.kubectl("wait", "--for=condition=Ready", "fdeploy/web", "-n", namespace)
    assert argo_health(fleet.host.get(web)) == "Healthy"
    fleet.host.patch(web, {"spec": {"template": deployment("web:2", 9)}})
    assert ready_for(fleet, web, "Progressing")["status"]["readyClusters"] == "0/2"
    report(fleet.member1, namespace, 0, conditions=STUCK)
    assert argo_health(ready_for(fleet, web, "Failed")) == "Degraded"


def test_a_bad_revision_stops_at_the_canary_and_is_rolled_back(fleet, namespace):
    web = released(fleet, namespace, onFailure="Rollback")
    canary, untouched = fleet.member1.audit(), fleet.member2.audit()
    edit = {"template": deployment("web:bad"), "rollout": {"deadline": "1s"}}
    fleet.host.patch(web, {"spec": edit})
    after = ready_for(fleet, web, "RolledBack")

    eventually(lambda: len(canary.writes(namespace=namespace)), 2)
    assert images(fleet, namespace) == ["web:1", "web:1"]
    assert untouched.writes(namespace=namespace) == []
    assert after["spec"]["template"] == deployment("web:bad")
    status = fleet.cli("rollout", "status", "fdeploy/web", "-n", namespace, check=False)
    assert status.returncode == 1
    assert "revision 2 not ready within the deadline in member1" in status.stderr

    fleet.host.patch(web, {"spec": {"rollout": {"deadline": "10m"}}})
    fleet.cli("rollout", "resume", "fdeploy/web", "-n", namespace)
    eventually(lambda: images(fleet, namespace), ["web:bad", "web:1"])


def test_the_deadline_does_not_run_while_the_host_refuses_the_step(fleet, namespace):
    web, refused_at = released(fleet, namespace), []

    def answer(_request):
        refused_at.append(datetime.now(UTC))
        return refuse(500)

    with webhook(fleet.host, namespace, answer, ["federateddeployments/status"], ["UPDATE"]):
        fleet.host.patch(web, {"spec": {"template": deployment("web:2")}})
        eventually(lambda: len(refused_at) >= 5)
        assert images(fleet, namespace) == ["web:1", "web:1"]
    eventually(lambda: images(fleet, namespace), ["web:2", "web:1"])
    progressed_at = fleet.host.get(web)["status"]["rollout"]["progressedAt"]
    assert datetime.fromisoformat(progressed_at) > refused_at[3]


def test_a_halted_rollout_outlasts_a_restart_and_its_undo_a_reapply(fleet, namespace):
    web = released(fleet, namespace)
    web["spec"]["template"] = deployment("web:2")
    fleet.host.apply(web, manager="gitops")
    eventually(lambda: image_in(fleet.member1, namespace), "web:2")
    report(fleet.member1, namespace, 0, conditions=STUCK)
    ready_for(fleet, web, "Halted")
    fleet.cluster_status(web, "member2", "WaitingForRollout")

    fleet.controller.stop()
    fleet.member2.delete("Deployment", namespace, "web")
    canary = fleet.member1.audit()
    fleet.controller.start()
    eventually(lambda: images(fleet, namespace), ["web:2", "web:1"])
    assert canary.writes(namespace=namespace) == []
    become_ready(fleet.member2, namespace, "web:1")
    consistently(lambda: cluster_entry(fleet.host.get(web), "member1")["health"], "Failed")

    def rollout(*args):
        return fleet.cli("rollout", *args, "deploy", "web", "-n", namespace).stdout

    rows = [row.split() for row in rollout("history").splitlines()[1:]]
    assert [(row[0], *row[3:]) for row in rows] == [
        ("1", "Complete", "member2"),
        ("2", "Halted", "member1"),
    ]
    assert "image: web:1" in rollout("history", "--revision=1")
    assert "to revision 1" in rollout("undo")
    assert rollout("status").endswith("Revision 1 successfully rolled out\n")
    fleet.host.apply(web, manager="gitops")
    consistently(lambda: images(fleet, namespace), ["web:1", "web:1"], seconds=0.5)

    web["spec"]["template"] = deployment("web:3")
    fleet.host.apply(web, manager="gitops")
    eventually(lambda: images(fleet, namespace), ["web:3", "web:1"])


def test_revisions_are_bounded_secret_and_go_with_their_resource(fleet, namespace):
    rollout = {"waves": [CANARY], "historyLimit": 2}
    secret = fleet.host.create(federated("Secret", namespace, "key", rollout=rollout))
    for number in range(2, 5):
        ready_for(fleet, secret, "Ready")
        fleet.host.patch(secret, {"spec": {"template": {"stringData": {"k": f"hunter{number}"}}}})
    done = ready_for(fleet, secret, "Ready")

    uid = secret["metadata"]["uid"]
    eventually(lambda: stored_revisions(fleet, uid), [3, 4])
    shown = fleet.cli(
        "rollout", "history", "secret/key", "-n", namespace, "--revision=4", check=False
    )
    assert "hunter" not in f"{done['status']}{shown}{fleet.controller.output()}"
    fleet.host.delete(secret, wait=True)
    eventually(lambda: stored_revisions(fleet, uid), [])


def test_a_pause_of_any_reach_stops_writes_and_reports_drift(fleet, namespace):
    app = federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, clusters=["member1"])
    copy = "ConfigMap", namespace, "app"
    fleet.propagated(fleet.host.apply(app, manager="gitops"))
    scopes = (
        ["fcm/app", "-n", namespace],
        [f"namespace/{namespace}"],
        ["cluster/member1"],
        ["--all"],
    )
    for number, scope in enumerate(scopes):
        fleet.cli("rollout", "pause", *scope)
        app["spec"]["template"]["data"]["k"] = f"edit {number}"
        eventually(lambda: fleet.controller.metric("federation_paused") > 0)
        audit = fleet.member1.audit()
        fleet.member1.patch(*copy, {"data": {"k": "drift"}})
        assert "drifted" in fleet.cluster_status(app, "member1", "Paused")["message"]
        fleet.host.apply(app, manager="gitops")
        assert "out of date" in fleet.cluster_status(app, "member1", "Paused")["message"]
        assert audit.writes(namespace=namespace) == []

        fleet.cli("rollout", "resume", *scope)
        fleet.propagated(app)
        assert fleet.member1.get(*copy)["data"] == {"k": f"edit {number}"}
        eventually(lambda: fleet.controller.metric("federation_paused"), 0)

    fleet.cli("rollout", "pause", "fcm/app", "-n", namespace)
    fleet.host.delete(app)
    assert "is to go" in fleet.cluster_status(app, "member1", "Paused")["message"]
    assert argo_health(fleet.host.get(app)) == "Suspended"
    assert fleet.member1.get(*copy)
    fleet.cli("rollout", "resume", "fcm/app", "-n", namespace)
    eventually(lambda: (fleet.host.get(app), fleet.member1.get(*copy)), (None, None))
