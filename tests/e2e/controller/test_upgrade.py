"""What the released version stored opens whole, and the upgrade touches no copy."""

import subprocess

import pytest

from tests.e2e.harness import (
    SYSTEM,
    annotated,
    cluster_entry,
    consistently,
    eventually,
    federated,
    labelled,
)
from tests.e2e.harness.commands import ROOT
from tests.e2e.harness.workloads import become_ready, deployment, image_in

FORMAT_1 = "ec22b18"
CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"region": "eu"}}}
MEMBER = "KubeFedCluster", SYSTEM, "member2"


@pytest.fixture
def released(tmp_path):
    """The environment in which `federation` is the released version."""
    git = ["git", "-C", ROOT, "archive", FORMAT_1, "federation"]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {FORMAT_1}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-xC", tmp_path], input=archive.stdout, check=True)
    return {"PYTHONPATH": tmp_path, "PYTHONSAFEPATH": 1}


def test_holds_a_rollout_and_a_patched_field_survive_the_upgrade(private_fleet, released):
    fleet = private_fleet(bare=True)
    host, namespace = fleet.host, "default"
    fleet.cli("install", env=released)
    fleet.configure(deletionBudget={"indirectRemovals": 2})
    fleet.join("member1", labels={"region": "eu"})
    fleet.join("member2", labels={"region": "us", "env": "prod"})
    fleet.controller.start(env=released)
    fleet.propagate(federated("Namespace", namespace, namespace))

    rollout = {"waves": [CANARY]}
    web = host.create(
        federated("Deployment", namespace, "web", deployment("web:1"), rollout=rollout)
    )
    for member in fleet.members:
        become_ready(member, namespace, "web:1")
    fleet.observed(web, until=lambda fresh: fresh["status"]["rollout"]["phase"] == "Complete")
    host.patch(web, {"spec": {"template": deployment("web:2")}})
    eventually(lambda: image_in(fleet.member1, namespace), "web:2")

    settings = fleet.propagate(
        federated("ConfigMap", namespace, "set", {"data": {"a": "1", "b": "1"}})
    )
    fleet.propagated(host.patch(settings, {"spec": {"template": {"data": {"a": "2"}}}}))
    assert "federation-patch" in str(fleet.member1.get("ConfigMap", namespace, "set"))

    held = [federated("ConfigMap", namespace, name, selector={"env": "prod"}) for name in "abc"]
    held = fleet.propagate(*held)
    host.patch(*MEMBER, labelled("env", "typo"))
    # What is left of the hold would be within the budget.
    fleet.cluster_status(held[0], "member2", "RemovalHeld")
    host.delete(held.pop(0), wait=True)
    eventually(lambda: host.get(*MEMBER)["status"]["heldRemovals"]["count"], 2)
    before = host.get(*MEMBER)["status"]["heldRemovals"]
    assert "hold" not in fleet.cluster_status(held[0], "member2", "RemovalHeld")

    fleet.controller.stop()
    audits = [member.audit() for member in fleet.members]
    fleet.cli("install")
    fleet.controller.start()
    for resource in held:
        eventually(lambda r=resource: "hold" in cluster_entry(host.get(r), "member2"))
    consistently(lambda: [write for audit in audits for write in audit.writes()], [])
    assert host.get(*MEMBER)["status"]["heldRemovals"] == before

    become_ready(fleet.member1, namespace, "web:2")
    eventually(lambda: image_in(fleet.member2, namespace), "web:2")
    fleet.propagated(host.patch(settings, {"spec": {"template": {"data": {"a": None}}}}))
    assert fleet.member1.get("ConfigMap", namespace, "set")["data"] == {"b": "1"}
    host.patch(*MEMBER, annotated("federation.k8s.io/approve-removals", before["token"]))
    eventually(
        lambda: [fleet.member2.get("ConfigMap", namespace, name) for name in "bc"], [None] * 2
    )
