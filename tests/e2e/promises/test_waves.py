"""Promise 13: a wave is passed only on evidence."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest

from tests.e2e.harness import (
    annotated,
    cluster_entry,
    condition,
    eventually,
    federated,
    labelled,
    plain,
)
from tests.e2e.harness.workloads import become_ready, deployment, image_in, report

CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"region": "eu"}}}
PAUSED, DRAIN = "federation.k8s.io/paused", "federation.k8s.io/drain"


def rollout_says(fleet, web, words):
    return fleet.observed(web, until=lambda r: words in r["status"]["rollout"].get("message", ""))


def images(fleet, namespace):
    return [image_in(member, namespace) for member in fleet.members]


def rollout(fleet, web, *args, **options):
    name = "fdeploy/web", "-n", web["metadata"]["namespace"]
    return fleet.cli("rollout", *args, *name, **options)


@pytest.fixture
def web(fleet, namespace):
    return in_canary(fleet, namespace)


def in_canary(fleet, namespace):
    """Revision 1 has run everywhere. Revision 2 is in the canary, member1, and not ready yet."""
    web = federated(
        "Deployment", namespace, "web", deployment("web:1"), rollout={"waves": [CANARY]}
    )
    fleet.host.create(web)
    for member in fleet.members:
        become_ready(member, namespace, "web:1")
    fleet.observed(web, until=lambda web: web["status"]["rollout"]["phase"] == "Complete")
    fleet.host.patch(web, {"spec": {"template": deployment("web:2")}})
    eventually(lambda: images(fleet, namespace), ["web:2", "web:1"])
    return web


def test_promise_13_only_a_promotion_gets_past_a_paused_canary(fleet, namespace, web):
    fleet.patch_member("member1", annotated(PAUSED, "true"))
    rollout_says(fleet, web, "member1 (paused)")
    for wrong, complaint in ("--revision=1", "of revision 2"), ("--wave=x", "name one of canary"):
        assert complaint in rollout(fleet, web, "promote", wrong, check=False).stderr
    rollout(fleet, web, "promote", "--dry-run")
    assert "annotations" not in fleet.host.get(web)["metadata"]
    assert images(fleet, namespace) == ["web:2", "web:1"]

    assert "revision 2 skips canary (member1)" in rollout(fleet, web, "promote").stdout
    become_ready(fleet.member2, namespace, "web:2")
    assert rollout(fleet, web, "status").stdout.endswith("out; skipped canary (promoted)\n")

    fleet.host.patch(web, {"spec": {"template": deployment("web:3")}})
    rollout_says(fleet, web, "member1 (paused)")
    assert images(fleet, namespace) == ["web:2", "web:2"]


def test_promise_13_a_canary_that_leaves_its_soak_has_proved_nothing(private_fleet):
    fleet = private_fleet()
    namespace = fleet.new_namespace()
    web = in_canary(fleet, namespace)
    later = fleet.member2.audit()
    fleet.host.patch(web, {"spec": {"rollout": {"soak": "1h"}}})
    fleet.observed(web)
    report(fleet.member1, namespace)
    rollout_says(fleet, web, "canary: soaking")

    fleet.patch_member("member1", labelled("region", "elsewhere"))
    probing = partial(fleet.controller.metric, "cluster_health_status_duration_seconds_sum")
    fleet.member1.freeze()
    before = probing()
    # One probe has timed out. The member counts as ready until the third, and its soak ends now.
    eventually(lambda: probing() > before + 1.5)
    fleet.host.patch(web, {"spec": {"rollout": {"soak": "0s"}}})
    rollout_says(fleet, web, "canary: waiting for member1")
    fleet.observed(fleet.host.patch(web, {"spec": {"rollout": {"soak": "1h"}}}))
    fleet.member1.thaw()
    rollout_says(fleet, web, "canary: soaking")
    fleet.patch_member("member1", annotated(DRAIN, "true"))
    rollout_says(fleet, web, "member1 (drained)")
    fleet.unjoin("member1")
    rollout_says(fleet, web, "member1 (unjoined)")

    fleet.unjoin("host")
    fleet.join("member1", fleet.host, labels={"region": "eu"})
    rollout_says(fleet, web, "member1 (now another cluster)")
    assert later.writes(namespace=namespace) == []


@pytest.mark.parametrize("by", ["schedule", "override"])
def test_promise_13_a_canary_without_replicas_proves_nothing(fleet, namespace, web, by):
    if by == "schedule":
        spec = {
            "targetKind": web["kind"],
            "totalReplicas": 1,
            "clusters": {"member2": {"weight": 1}},
        }
        kind, version = "ReplicaSchedulingPreference", "scheduling.kubefed.io/v1alpha1"
        fleet.host.create(plain(kind, namespace, "web", version, spec=spec))
    else:
        none = {
            "clusterName": "member1",
            "clusterOverrides": [{"path": "/spec/replicas", "value": 0}],
        }
        fleet.host.patch(web, {"spec": {"overrides": [none]}})
    eventually(lambda: fleet.member1.get("Deployment", namespace, "web")["spec"]["replicas"], 0)
    report(fleet.member1, namespace)
    rollout_says(fleet, web, "member1 (no replicas)")
    assert images(fleet, namespace) == ["web:2", "web:1"]


def test_promise_13_a_rollback_needs_no_evidence(fleet, namespace, web):
    report(fleet.member1, namespace)
    eventually(lambda: images(fleet, namespace), ["web:2", "web:2"])
    fleet.patch_member("member1", annotated(PAUSED, "true"))
    eventually(lambda: fleet.controller.metric("federation_paused") > 0)
    fleet.host.patch(web, {"spec": {"template": deployment("web:1")}})
    eventually(lambda: images(fleet, namespace), ["web:2", "web:1"])


def test_promise_13_an_empty_wave_is_skipped_and_apply_and_status_say_so(fleet, namespace):
    waves = {"waves": [CANARY], "soak": "0s"}
    app = federated("ConfigMap", namespace, "app", clusters=["member2"], rollout=waves)
    applied = fleet.cli("apply", "-f", "-", input=json.dumps(app))
    assert "'canary' matches no selected member" in applied.stderr
    typo = app | {"spec": app["spec"] | {"template": {"data": {"k": "bad"}}}}
    typo = json.dumps(typo).replace('"eu"', '"ue"')
    assert "add --yes" in fleet.cli("apply", "-f", "-", input=typo, check=False).stderr
    fleet.propagated(app)
    done = fleet.observed(app, until=lambda app: condition(app, "Ready")["status"] == "True")
    assert done["status"]["rollout"]["waves"][0]["skipped"] == "Empty"
    assert "skipped canary (no member)" in fleet.cli("status", "-n", namespace).stdout
    eventually(lambda: "WaveSkipped" in str(fleet.host.events(done)))


def test_promise_13_a_rollout_stored_without_its_waves_goes_on(fleet, namespace, web):
    fleet.controller.stop()
    older = {"status": {"rollout": {"waves": None, "startedAt": None}}}
    fleet.host.patch(web, older, subresource="status")
    fleet.patch_member("member1", labelled("region", "elsewhere"))
    audits = [member.audit() for member in fleet.members]
    fleet.controller.start()
    opened = fleet.observed(web, until=lambda web: web["status"]["rollout"].get("waves"))
    assert list(opened["status"]["rollout"]["waves"][0]["members"]) == ["member1"]
    assert [audit.writes(namespace=namespace) for audit in audits] == [[], []]
    report(fleet.member1, namespace)
    eventually(lambda: images(fleet, namespace), ["web:2", "web:2"])


def test_promise_13_a_failure_of_the_last_revision_does_not_halt_the_next(fleet, namespace, web):
    stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    stuck["lastUpdateTime"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def edit_and_fail_as_before(image, deadline):
        template = deployment(image)
        template["spec"]["progressDeadlineSeconds"] = deadline
        fleet.host.patch(web, {"spec": {"template": template}})
        eventually(lambda: image_in(fleet.member1, namespace), image)
        report(fleet.member1, namespace, 0, conditions=[stuck])

    edit_and_fail_as_before("web:3", 600)
    # One watch carries both, so the controller has seen that sample once it reports the other.
    other = federated("Deployment", namespace, "other", deployment("web:1", 0), readiness=True)
    fleet.propagate(other)
    fleet.member1.update_status("Deployment", namespace, "other", {"observedGeneration": 1})
    fleet.observed(other, until=lambda other: other["status"]["readyClusters"] == "1/2")
    seen = fleet.observed(fleet.host.patch(web, {"spec": {"rollout": {"deadline": "11m"}}}))
    assert seen["status"]["rollout"]["phase"] == "Progressing"
    assert cluster_entry(seen, "member1")["health"] == "Progressing"

    fleet.host.patch(web, {"spec": {"rollout": None, "readiness": True}})
    edit_and_fail_as_before("web:4", 3)
    fleet.observed(web, until=lambda web: cluster_entry(web, "member1")["health"] == "Failed")
