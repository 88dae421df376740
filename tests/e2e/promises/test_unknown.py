"""Promise 4: unknown is not unwanted. Missing information never deletes a copy."""

from tests.e2e.harness import (
    SYSTEM,
    Gate,
    condition,
    consistently,
    eventually,
    federated,
    labelled,
    placed_in,
    webhook,
)

BOTH = ["managed", "managed"]


def reports(fleet, resource, reason):
    fleet.observed(resource, until=lambda fresh: condition(fresh).get("reason") == reason)


def test_promise_4_a_spec_that_cannot_be_planned_leaves_copies_alone(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy, {"data": {"k": "v"}}, selector={}))
    audits = [member.audit() for member in fleet.members]

    broken = {"clusterName": "member1", "clusterOverrides": [{"path": "/no/such/path", "value": 1}]}
    fleet.host.patch(app, {"spec": {"overrides": [broken]}})
    assert "/no/such" in fleet.cluster_status(app, "member1", "ApplyOverridesFailed")["message"]

    invalid = {"spec": {"placement": {"clusterSelector": {"matchLabels": {"not a key": "x"}}}}}
    fleet.host.patch(app, invalid)
    reports(fleet, app, "ComputePlacementFailed")
    consistently(
        lambda: [audit.writes(namespace=namespace) for audit in audits], [[], []], seconds=0.5
    )


def test_promise_4_a_missing_federated_namespace_holds_copies_but_not_an_order(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy))
    fleet.host.delete("FederatedNamespace", namespace, namespace, wait=True)
    reports(fleet, app, "NamespaceNotFederated")
    assert fleet.standings(*copy) == BOTH

    fleet.host.delete(app, wait=True)
    assert fleet.standings(*copy) == ["absent", "absent"]


def test_promise_4_a_disabled_type_leaves_copies_alone(fleet, namespace):
    copy, config = ("Secret", namespace, "app"), ("FederatedTypeConfig", SYSTEM, "secrets")
    app = fleet.propagate(federated(*copy))
    fleet.host.patch(*config, {"spec": {"propagation": "Disabled"}})
    reports(fleet, app, "PropagationDisabled")
    fleet.host.patch(app, placed_in())
    reports(fleet, app, "PropagationDisabled")
    fleet.host.delete(app)
    reports(fleet, app, "PropagationDisabled")
    assert fleet.standings(*copy) == BOTH

    fleet.host.patch(*config, {"spec": {"propagation": "Enabled"}})
    eventually(lambda: fleet.host.get(app), None)
    assert fleet.standings(*copy) == ["absent", "absent"]


def test_promise_4_a_member_that_cannot_be_seen_keeps_its_copies(fleet, namespace, limit_rights):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy, selector={"region": "eu"}))
    with fleet.away("member1"):
        fleet.cluster_status(app, "member1", "ClusterNotReady")
    fleet.propagated(app)
    before = fleet.member1.get(*copy)

    limit_rights(fleet.member1, {"configmaps": ["get", "patch", "delete"]})
    assert "forbidden" in fleet.cluster_status(app, "member1", "CachedRetrievalFailed")["message"]
    fleet.patch_member("member1", labelled("region", "moved"))
    assert "cannot be watched" in fleet.cluster_status(app, "member1", "RemovalHeld")["message"]
    assert fleet.member1.get(*copy) == before


def test_promise_4_deleting_a_federated_crd_releases_the_copies(fleet, namespace, enable):
    crd, copy = enable("limitranges"), ("LimitRange", namespace, "app")
    fleet.propagate(federated(*copy))
    fleet.host.delete(crd, wait=True)
    assert fleet.standings(*copy) == ["unmarked", "unmarked"]


def test_promise_4_a_copy_whose_resource_is_no_more_is_released(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy))
    fleet.controller.stop()
    fleet.host.force_away(app)
    audit = fleet.host.audit()
    fleet.controller.start()
    eventually(lambda: fleet.standings(*copy), ["unmarked", "unmarked"])
    assert audit.requests(verb="get", resource="federatedconfigmaps", namespace=namespace, code=404)


def test_promise_4_the_host_is_asked_live_before_a_deselected_copy_goes(fleet, namespace):
    app = fleet.propagate(federated("ConfigMap", namespace, "app"))
    audit = fleet.host.audit()
    with webhook(fleet.member2, namespace, Gate(), operations=["DELETE"]) as gate:
        fleet.host.patch(app, placed_in("member1"))
        eventually(lambda: gate.waiting)
        for resource in "federatedconfigmaps", "federatednamespaces":
            assert audit.requests(verb="get", resource=resource, namespace=namespace), resource
        assert audit.requests(verb="list", resource="kubefedclusters")
