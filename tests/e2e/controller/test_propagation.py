"""The main job: types, placement, deletion, status, members and metrics."""

from federation.api.defaults import DEFAULT_TYPES
from tests.e2e.harness import (
    SYSTEM,
    annotated,
    condition,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
    standing,
    unique,
    webhook,
)
from tests.e2e.harness.samples import TEMPLATES, one_of_each


def test_a_copy_is_created_edited_repaired_and_deleted(fleet, namespace):
    overrides = {"member2": [{"path": "/data/k", "value": "us"}]}
    app = federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, overrides=overrides)
    fleet.propagated(fleet.host.create(app))
    copy = ("ConfigMap", namespace, "app")
    assert [member.get(*copy)["data"] for member in fleet.members] == [{"k": "v"}, {"k": "us"}]

    fleet.propagated(fleet.host.patch(app, {"spec": {"template": {"data": {"more": "x"}}}}))
    assert fleet.member1.get(*copy)["data"] == {"k": "v", "more": "x"}

    fleet.member1.patch(*copy, {"data": {"k": "drift", "added": "x"}}, manager="kubectl-edit")
    eventually(lambda: fleet.member1.get(*copy)["data"], {"k": "v", "more": "x"})

    fleet.host.delete(app, wait=True)
    assert [member.get(*copy) for member in fleet.members] == [None, None]


def test_every_default_type_is_created_updated_and_deleted(fleet, namespace):
    resources = fleet.propagate(*one_of_each(namespace))
    copies = [
        (r["kind"].removeprefix("Federated"), r["metadata"].get("namespace"), r["metadata"]["name"])
        for r in resources
    ]
    enabled = {
        c["spec"]["targetType"]["kind"] for c in fleet.host.list("FederatedTypeConfig", SYSTEM)
    }
    assert (
        {kind for kind, *_ in copies} | {"Namespace"} == {k.kind for k in DEFAULT_TYPES} <= enabled
    )

    placed = fleet.host.get("FederatedNamespace", namespace, namespace)
    for resource in (*resources, placed):
        fleet.host.patch(resource, {"spec": {"template": labelled("edition", "2")}})
    for resource, copy in zip(
        (*resources, placed), (*copies, ("Namespace", namespace)), strict=True
    ):
        fleet.propagated(resource)
        for member in fleet.members:
            found = member.get(*copy)
            assert (standing(found), found["metadata"]["labels"]["edition"]) == ("managed", "2")

    # Deleting the namespace on the host deletes all that is in it, in no particular order.
    fleet.host.delete("FederatedClusterRole", namespace, wait=True)
    fleet.host.delete("Namespace", namespace)
    for copy in copies:
        eventually(lambda copy=copy: fleet.standings(*copy), ["absent", "absent"])
    eventually(lambda: set(fleet.standings("Namespace", namespace)) <= {"terminating", "absent"})


def test_placement_by_name_and_selector_within_the_namespaces_own(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy, clusters=[]))
    outside_eu = {"key": "region", "operator": "NotIn", "values": ["eu"]}

    def holders():
        found = [name for name, cluster in fleet.clusters.items() if cluster.get(*copy)]
        assert [
            entry["name"] for entry in fleet.host.get(app)["status"].get("clusters", [])
        ] == found
        return found

    for placement, expected in [
        ({"clusters": [{"name": "member2"}, {"name": "unknown"}]}, ["member2"]),
        ({"clusterSelector": {"matchLabels": {"region": "eu"}}}, ["member1"]),
        ({"clusterSelector": {"matchExpressions": [outside_eu]}}, ["host", "member2"]),
        ({"clusterSelector": {}, "clusters": []}, []),
        ({}, []),
        ({"clusterSelector": {}}, ["host", "member1", "member2"]),
    ]:
        edit = [{"op": "add", "path": "/spec/placement", "value": placement}]
        fleet.propagated(fleet.host.patch(app, edit))
        assert holders() == expected, placement

    fleet.host.patch("FederatedNamespace", namespace, namespace, placed_in("member1", "member2"))
    eventually(holders, ["member1", "member2"])
    eventually(lambda: "host" in str(fleet.host.events(app)["DeleteInCluster"]))


def test_orphaning_and_delete_options(fleet, namespace):
    def job(name, annotation, value):
        return federated("Job", namespace, name, TEMPLATES["Job"], annotations={annotation: value})

    options = "kubefed.io/deleteoption"
    orphan, default, chosen, garbled = fleet.propagate(
        job("orphan", "kubefed.io/orphan", "true"),
        job("default", "note", "none"),
        job("chosen", options, '{"propagationPolicy": "Foreground", "gracePeriodSeconds": 7}'),
        job("garbled", options, "{"),
    )
    fleet.propagated(fleet.host.patch(orphan, placed_in("member1")))
    assert fleet.standings("Job", namespace, "orphan") == ["managed", "unmarked"]

    sent = {}

    def note(request):
        sent.setdefault(request["name"], request["options"])

    with webhook(fleet.member1, namespace, note, ["jobs"], ["DELETE"]):
        for resource in orphan, default, chosen:
            fleet.host.delete(resource, wait=True)
    assert fleet.standings("Job", namespace, "orphan") == ["unmarked", "unmarked"]
    assert {
        name: (it["propagationPolicy"], it.get("gracePeriodSeconds")) for name, it in sent.items()
    } == {
        "default": ("Background", None),
        "chosen": ("Foreground", 7),
    }

    fleet.host.delete(garbled)
    assert options in fleet.cluster_status(garbled, "member1", "DeletionFailed")["message"]
    fleet.host.patch(garbled, annotated(options, '{"preconditions": {"uid": "another"}}'))
    eventually(
        lambda: (
            "do not hold" in fleet.cluster_status(garbled, "member1", "DeletionFailed")["message"]
        )
    )
    assert fleet.standings("Job", namespace, "garbled") == ["managed", "managed"]
    fleet.host.patch(garbled, annotated(options, None))
    eventually(lambda: fleet.standings("Job", namespace, "garbled"), ["absent", "absent"])


def test_status_and_events_carry_the_members_refusal(fleet, namespace):
    overrides = {"member2": [{"op": "add", "path": "/data/bad key", "value": "v"}]}
    app = fleet.host.create(
        federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, overrides=overrides)
    )
    assert "a valid config key" in fleet.cluster_status(app, "member2", "CreationFailed")["message"]
    fleet.cluster_status(app, "member1", None)
    failing = condition(fleet.host.get(app))
    assert (failing["status"], failing["reason"]) == ("False", "CheckClusters")
    [message] = eventually(lambda: fleet.host.events(app)["CreateInClusterFailed"])
    assert "member2" in message and "a valid config key" in message

    status = fleet.propagated(fleet.host.patch(app, {"spec": {"overrides": None}}))["status"]
    assert status["observedGeneration"] == 2
    assert status["clusters"] == [{"name": "member1"}, {"name": "member2"}]


def test_members_come_and_go_and_rotate_their_tokens(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    fleet.unjoin("member2")
    app = fleet.propagate(federated(*copy, selector={"region": "us"}))
    fleet.join("member2", labels={"region": "us"})
    fleet.cluster_status(app, "member2", None)
    assert fleet.standings(*copy) == ["absent", "managed"]

    fleet.join("member2", labels={"region": "us"}, token="revoked")
    assert "credentials" in fleet.cluster_status(app, "member2", "ClusterNotReady")["message"]
    fleet.host.patch(app, {"spec": {"template": {"data": {"k": "v"}}}})
    fleet.join("member2", labels={"region": "us"})
    fleet.propagated(app)
    assert fleet.member2.get(*copy)["data"] == {"k": "v"}


def test_health_changes_only_at_the_configured_thresholds(fleet):
    check = {"period": "200ms", "failureThreshold": 6, "successThreshold": 4}
    fleet.configure(clusterHealthCheck=check)
    fleet.wait_ready("member2")
    audit = fleet.member2.audit()
    eventually(lambda: audit.requests(uri="/healthz", code=200))

    for token, ready, code, probes in ("bad", False, 401, 6), (None, True, 200, 4):
        audit = fleet.member2.audit()
        fleet.join("member2", token=token)
        member = fleet.wait_ready("member2", ready)
        assert len(audit.requests(uri="/healthz", code=code)) >= probes
        assert condition(member, "Offline").get("status") == (None if ready else "True")
    eventually(lambda: fleet.host.events(member)["RetrievingClusterHealthFailed"])


def test_metrics_count_the_work_and_no_label_names_an_object(fleet, namespace):
    metric, names = fleet.controller.metric, [unique("app") for _ in range(3)]
    counters = "federation_adoptions", "federation_deletions", "federation_releases"
    before = [metric(name, cluster="member1") for name in counters]
    fleet.member1.create(plain("ConfigMap", namespace, names[0]))
    deleted, orphaned, _ = fleet.propagate(*(federated("ConfigMap", namespace, n) for n in names))
    fleet.host.patch(orphaned, annotated("kubefed.io/orphan", "true"))
    for resource in deleted, orphaned:
        fleet.host.delete(resource, wait=True)

    for name, earlier in zip(counters, before, strict=True):
        assert metric(name, cluster="member1") > earlier, name
    assert metric("federation_copies", cluster="member1", state="OK") >= 2
    assert metric("kubefedcluster_total", state="ready") == metric("joined_cluster_total") == 3
    assert metric("federation_propagation_delay_seconds_count") >= 6
    assert metric("dispatch_operation_duration_seconds_count", action="delete") >= 2
    assert metric("workqueue_adds_total") and metric("rest_client_requests_total")
    text = fleet.controller.metrics_text()
    assert [word for word in (namespace, *names) if word in text] == []
