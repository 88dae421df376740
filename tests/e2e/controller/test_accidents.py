"""Each accident ends with no workload lost, and nothing stuck without a stated remedy."""

import json

import pytest

from tests.e2e.harness import (
    MANAGED,
    STAMP,
    SYSTEM,
    Fleet,
    annotated,
    cluster_entry,
    condition,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
    standing,
    unique,
)

CRD = "CustomResourceDefinition"


def uid(obj):
    return obj["metadata"]["uid"]


def stamp(obj):
    return json.loads(obj["metadata"]["annotations"][STAMP])


def test_a_type_config_is_deleted_and_after_a_restart_its_crd(fleet, namespace, enable):
    crd, copy = enable("limitranges"), ("LimitRange", namespace, "app")
    app = fleet.propagate(federated(*copy))
    fleet.host.delete("FederatedTypeConfig", SYSTEM, "limitranges", wait=True)
    fleet.observed(app, until=lambda fresh: "federation enable" in condition(fresh)["message"])
    fleet.controller.restart()
    assert fleet.standings(*copy) == ["managed", "managed"]

    fleet.host.delete(crd, wait=True)
    assert fleet.standings(*copy) == ["unmarked", "unmarked"]


def test_a_crd_is_forced_away_and_installed_again(fleet, namespace, enable):
    crd, copy = enable("limitranges"), ("LimitRange", namespace, "app")
    app = fleet.propagate(federated(*copy))
    fleet.controller.stop()
    fleet.host.delete(crd)
    eventually(lambda: fleet.host.standing(app), "terminating")
    fleet.host.force_away(crd)
    eventually(lambda: fleet.host.get(crd), None)
    enable("limitranges")
    eventually(lambda: fleet.host.standing(app), "terminating")

    fleet.controller.start()
    eventually(lambda: fleet.host.get(app), None)
    assert fleet.standings(*copy) == ["unmarked", "unmarked"]


def test_a_kubefedcluster_is_deleted_and_joined_again(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy))
    audit = fleet.member2.audit()
    fleet.unjoin("member2")
    fleet.observed(app, until=lambda fresh: not cluster_entry(fresh, "member2"))
    fleet.join("member2")
    fleet.cluster_status(app, "member2", None)
    assert audit.writes(namespace=namespace) == []


def test_the_host_is_restored_from_an_older_backup(fleet, namespace):
    """The member is made to look as it would: it has seen generations that the host has not."""
    member, copy = fleet.member1, ("ConfigMap", namespace, "app")
    app, newer = fleet.propagate(
        federated(*copy, clusters=["member2"]), federated("ConfigMap", namespace, "newer")
    )
    fleet.controller.stop()
    fleet.host.force_away(newer)
    later = json.dumps(stamp(fleet.member2.get(*copy)) | {"generation": 5, "hash": "later"})
    ahead = member.create(plain(*copy, labels={MANAGED: "true"}, annotations={STAMP: later}))
    selected = fleet.member2.patch(*copy, annotated(STAMP, later))
    fleet.controller.start()

    assert "reapply" in fleet.cluster_status(app, "member1", "RemovalHeld")["message"]
    assert member.get(*copy) == ahead
    eventually(lambda: fleet.standings("ConfigMap", namespace, "newer"), ["unmarked", "unmarked"])
    fleet.propagated(fleet.host.patch(app, placed_in("member1", "member2")))
    assert [uid(each.get(*copy)) for each in fleet.members] == [uid(ahead), uid(selected)]


def test_a_member_is_joined_twice(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy, clusters=["member1"]))
    audit = fleet.member1.audit()
    fleet.join("second-name", fleet.member1)
    fleet.propagated(fleet.host.patch(app, placed_in("second-name")))
    fleet.propagated(fleet.host.patch(app, placed_in("member1", "second-name")))
    fleet.unjoin("member1")
    fleet.cluster_status(app, "second-name", None)
    assert audit.writes(resource="configmaps", namespace=namespace) == []
    fleet.host.delete(app, wait=True)
    assert fleet.member1.get(*copy) is None


def test_a_finalizer_is_forced_off_while_a_member_is_away(fleet, namespace):
    names = "recreated", "recreated-elsewhere", "gone"
    resources = fleet.propagate(*(federated("ConfigMap", namespace, name) for name in names))
    before = [uid(fleet.member2.get("ConfigMap", namespace, name)) for name in names]
    with fleet.away("member2"):
        for resource in resources:
            fleet.host.force_away(resource)
        again = fleet.host.create(
            federated("ConfigMap", namespace, names[0], {"data": {"k": "new"}})
        )
        fleet.propagate(federated("ConfigMap", namespace, names[1], clusters=["member1"]))

    def copies():
        return [fleet.member2.get("ConfigMap", namespace, name) for name in names]

    fleet.propagated(again)
    eventually(lambda: [standing(copy) for copy in copies()], ["managed", "unmarked", "unmarked"])
    assert [uid(copy) for copy in copies()] == before
    assert (copies()[0]["data"], stamp(copies()[0])["uid"]) == ({"k": "new"}, uid(again))


def test_a_copy_has_a_foreign_finalizer_or_a_terminating_namespace(fleet, namespace):
    member = fleet.member1
    stuck, app = fleet.propagate(*(federated("ConfigMap", namespace, n) for n in ("stuck", "app")))
    copy = member.patch("ConfigMap", namespace, "stuck", {"metadata": {"finalizers": ["a.io/b"]}})
    fleet.host.delete(stuck)
    fleet.observed(
        stuck, until=lambda fresh: "a.io/b" in cluster_entry(fresh, "member1")["message"]
    )

    member.delete("Namespace", namespace)
    member.delete("ConfigMap", namespace, "app")
    assert "terminated" in fleet.cluster_status(app, "member1", "CreationFailed")["message"]
    member.force_away(copy)
    eventually(lambda: fleet.host.get(stuck), None)
    fleet.propagated(app)
    assert member.standing("ConfigMap", namespace, "app") == "managed"


def test_a_resource_is_deleted_just_after_kubefed_had_it_for_a_while(fleet, namespace):
    copy = "ConfigMap", namespace, "app"
    app = fleet.propagate(federated(*copy))
    fleet.controller.stop()
    fleet.member1.patch(
        *copy, {"metadata": {"labels": {MANAGED: None, "kubefed.io/managed": "true"}}}
    )
    fleet.host.delete(app)
    fleet.controller.start()
    eventually(lambda: fleet.host.get(app), None)
    assert fleet.standings(*copy) == ["absent", "absent"]


@pytest.fixture(scope="module")
def wreck(module_fleet):
    """A host and member1 of their own. Each test leaves them federated."""
    return module_fleet(members=1)


def place_app(fleet):
    """Returns the manifests, and the copy in member1."""
    name, only = unique("e2e"), {"clusters": ["member1"]}
    manifests = (
        federated("Namespace", name, name, **only),
        federated("ConfigMap", name, "app", **only),
    )
    fleet.host.create(plain("Namespace", None, name))
    fleet.propagate(*manifests)
    return manifests, fleet.member1.get("ConfigMap", name, "app")


def test_a_member_is_rebuilt_behind_the_same_address(wreck):
    (_, app), before = place_app(wreck)
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": "job"}]}}
    once = "Job", before["metadata"]["namespace"], "once"
    template = {"spec": {"template": pod, "ttlSecondsAfterFinished": 0}}
    job = wreck.propagate(federated(*once, template))
    wreck.controller.stop()
    wreck.member1.delete(*once, propagationPolicy="Background")
    wreck.controller.start()
    wreck.propagated(wreck.host.patch(job, {"spec": {"template": labelled("edited", "yes")}}))
    assert wreck.member1.get(*once) is None

    wreck.member1.rebuild()
    eventually(lambda: wreck.member1.standing(before), "managed")
    eventually(lambda: wreck.member1.standing(*once), "managed")
    wreck.propagated(app)
    identity = uid(wreck.member1.get("Namespace", "kube-system"))
    eventually(lambda: wreck.wait_ready("member1")["status"]["identity"], identity)


def test_a_drain_empties_a_member_under_one_approval(wreck):
    (_, app), copy = place_app(wreck)
    local = wreck.member1.create(plain("Secret", copy["metadata"]["namespace"], "local"))
    wreck.configure(deletionBudget={"indirectRemovals": 1})
    wreck.patch_member("member1", annotated("federation.k8s.io/drain", "true"))
    wreck.cluster_status(app, "member1", "RemovalHeld")
    held = eventually(lambda: wreck.wait_ready("member1")["status"]["heldRemovals"])
    wreck.patch_member("member1", annotated("federation.k8s.io/approve-removals", held["token"]))
    eventually(lambda: wreck.member1.list("ConfigMap", labelSelector=MANAGED), [])
    eventually(
        lambda: wreck.member1.standing("Namespace", copy["metadata"]["namespace"]), "unmarked"
    )
    assert wreck.member1.get(local) == local
    wreck.restore()


def test_the_system_namespace_is_deleted(wreck):
    (_, app), copy = place_app(wreck)
    inner = "ConfigMap", SYSTEM, "inner"
    wreck.member1.apply(plain("Namespace", None, SYSTEM))
    wreck.propagate(federated("Namespace", SYSTEM, SYSTEM), federated(*inner))
    wreck.host.delete("Namespace", SYSTEM, wait=True)
    assert wreck.member1.get(copy) == copy
    assert wreck.member1.standing(*inner) in ("managed", "unmarked")

    wreck.controller.stop()
    wreck.set_up()
    wreck.propagated(wreck.host.patch(app, {"spec": {"template": {"data": {"k": "v"}}}}))
    assert uid(wreck.member1.get(copy)) == uid(copy)


def test_the_host_is_rebuilt_empty_and_the_manifests_reapplied(wreck):
    (placed, app), copy = place_app(wreck)
    wreck.controller.stop()
    wreck.host.rebuild()
    wreck.set_up()
    wreck.host.create(plain("Namespace", None, placed["metadata"]["name"]))
    wreck.host.create(placed)
    created = wreck.host.create(app)
    advice = wreck.cluster_status(app, "member1", "ManagedByOtherFederation")["message"]
    assert wreck.member1.get(copy) == copy

    wreck.configure(identity=advice.split()[-1])
    wreck.propagated(app)
    claimed = wreck.member1.get(copy)
    assert (uid(claimed), stamp(claimed)["uid"]) == (uid(copy), uid(created))


def test_a_member_is_joined_to_two_federations(wreck):
    (placed, app), copy = place_app(wreck)
    namespace = placed["metadata"]["name"]
    rival = Fleet(wreck.sandbox, {"host": wreck.member1}).set_up()
    everywhere = {"selector": {}}
    rival.host.create(federated("Namespace", namespace, namespace, **everywhere))
    theirs = rival.host.create(
        federated("ConfigMap", namespace, "app", {"data": {"k": "v"}}, **everywhere)
    )
    rival.cluster_status(theirs, "host", "ManagedByOtherFederation")
    rival.host.delete(theirs, wait=True)
    assert wreck.member1.get(copy) == copy

    rival.propagate(federated("ConfigMap", namespace, "own", **everywhere))
    for resource in app, placed:
        wreck.host.delete(resource, wait=True)
    assert wreck.member1.standing("ConfigMap", namespace, "own") == "managed"
    assert wreck.member1.standing("Namespace", namespace) != "terminating"
    rival.controller.stop()
