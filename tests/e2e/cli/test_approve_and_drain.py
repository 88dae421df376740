"""`federation approve` and `drain`: they remove exactly what they showed."""

import json
import signal

import pytest

from tests.e2e.harness import (
    CLI,
    SYSTEM,
    annotated,
    dead_endpoint,
    eventually,
    federated,
    labelled,
    placed_in,
    plain,
    standing,
)
from tests.e2e.harness.interactive import rows, running

APPROVAL = "federation.k8s.io/approve-removals"
PROTECTED = "federation.k8s.io/protected"
STAMP = "federation.k8s.io/stamp"
MEMBER = "KubeFedCluster", SYSTEM, "member1"


@pytest.fixture(scope="module")
def own_fleet(module_fleet):
    """A drain takes everything, so no other test's leftovers may be there."""
    fleet = module_fleet(members=1)
    fleet.configure(deletionBudget={"indirectRemovals": 2})
    return fleet


@pytest.fixture(autouse=True)
def _whole_budget(own_fleet):
    own_fleet.renew_budget("member1")


def place(fleet, namespace, *names, label="region", **options):
    selector = {"matchExpressions": [{"key": label, "operator": "Exists"}]}
    wanted = [federated("ConfigMap", namespace, n, {}, selector=selector, **options) for n in names]
    return [fleet.propagated(created) for created in list(map(fleet.host.create, wanted))]


def withdraw(fleet, namespace):
    """Withdraws the namespace from all members, so that a later drain does not find it."""
    resource = fleet.host.patch("FederatedNamespace", namespace, namespace, placed_in())
    fleet.observed(resource, until=lambda fresh: not fresh["status"].get("clusters"))


def copies(fleet, namespace):
    found = fleet.member1.list("ConfigMap", namespace, labelSelector="federation.k8s.io/managed")
    return sorted(copy["metadata"]["name"] for copy in found)


def held(fleet):
    return fleet.host.get(*MEMBER)["status"].get("heldRemovals", {}).get("count", 0)


def marks(fleet):
    return fleet.host.get(*MEMBER)["metadata"].get("annotations", {})


def listed(text, namespace, action="delete"):
    lines = map(str.split, text.splitlines())
    return sorted(words[2] for words in lines if words[:2] == [action, namespace])


def test_approve_lets_go_what_it_showed_and_nothing_else(own_fleet):
    fleet, namespace = own_fleet, own_fleet.new_namespace()
    fleet.host.patch(*MEMBER, {"metadata": {"labels": {"first": "x", "second": "x"}}})
    place(fleet, namespace, "a", "b", "c", label="first")
    place(fleet, namespace, "guarded", label="first", annotations={PROTECTED: "true"})
    place(fleet, namespace, "d", label="second")
    fleet.host.patch(*MEMBER, labelled("first", None))
    eventually(lambda: held(fleet), 3)

    unasked = fleet.cli("approve", "member1", check=False)
    assert unasked.returncode == 1 and "add --yes" in unasked.stderr
    assert listed(unasked.stdout, namespace) == ["configmap/a", "configmap/b", "configmap/c"]
    shown = fleet.cli("status", "-n", namespace).stdout
    assert "Removals held in member1: 3 (configmap/a, configmap/b, configmap/c)." in shown
    assert rows(shown)["configmap/a"] == ["-", "RemovalHeld"]

    with running(fleet, "approve", "member1") as asking:
        asking.expect("[y/N]")
        fleet.host.patch(*MEMBER, labelled("second", None))
        eventually(lambda: held(fleet), 4)
        asking.answer("y")
        assert asking.finish() == 1
        assert "now includes configmap/d" in asking.output
    assert len(listed(fleet.cli("approve", "member1", "--dry-run", "--yes").stdout, namespace)) == 4
    assert copies(fleet, namespace) == ["a", "b", "c", "d", "guarded"] and not marks(fleet)

    fleet.controller.stop()
    for number, status in (signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM):
        with running(fleet, "approve", "member1", "--yes") as unheard:
            eventually(lambda: APPROVAL in marks(fleet))
            unheard.process.send_signal(number)
            assert unheard.finish() == status and not marks(fleet)
    fleet.controller.start()

    assert "Removed from member1: 4." in fleet.cli("approve", "member1", "--yes").stdout
    assert copies(fleet, namespace) == ["guarded"] and APPROVAL not in marks(fleet)
    fleet.host.patch("FederatedConfigMap", namespace, "guarded", annotated(PROTECTED, None))
    eventually(lambda: copies(fleet, namespace), [])
    withdraw(fleet, namespace)


def test_approve_tells_the_budgets_hold_from_that_of_a_restored_host(own_fleet):
    fleet, namespace = own_fleet, own_fleet.new_namespace()
    fleet.host.patch(*MEMBER, labelled("fourth", "x"))
    first, *_, newer = place(fleet, namespace, "a", "b", "c", "newer", label="fourth")
    fleet.controller.stop()
    copy = fleet.member1.get("ConfigMap", namespace, "newer")
    stamp = json.loads(copy["metadata"]["annotations"][STAMP]) | {"generation": 9}
    fleet.member1.patch(copy, annotated(STAMP, json.dumps(stamp)))
    fleet.host.patch(*MEMBER, labelled("fourth", None))
    fleet.controller.start()
    for resource in first, newer:
        fleet.cluster_status(resource, "member1", "RemovalHeld")

    shown = fleet.cli("approve", "member1", "--yes", "--timeout=30s").stdout
    assert listed(shown, namespace) == ["configmap/a", "configmap/b", "configmap/c"]
    assert copies(fleet, namespace) == ["newer"]
    fleet.host.delete(newer, wait=True)
    withdraw(fleet, namespace)


def test_drain_removes_what_it_previewed_and_can_be_undone(own_fleet):
    fleet, namespace = own_fleet, own_fleet.new_namespace()
    place(fleet, namespace, "a", "b", "c")
    place(fleet, namespace, "orphan", annotations={"kubefed.io/orphan": "true"})
    (guarded,) = place(fleet, namespace, "guarded", annotations={PROTECTED: "true"})
    foreign = fleet.member1.create(plain("ConfigMap", namespace, "foreign"))

    with running(fleet, "drain", "member1") as asking:
        asking.expect("[y/N]")
        doomed = ["configmap/a", "configmap/b", "configmap/c", f"namespace/{namespace}"]
        assert listed(asking.output, namespace) == doomed
        assert listed(asking.output, namespace, "release") == ["configmap/orphan"]
        assert listed(asking.output, namespace, "keep") == ["configmap/guarded"]
        place(fleet, namespace, "late")
        asking.answer("y")
        assert asking.finish() == 1
        assert "has come to include configmap/late" in asking.output
    assert len(listed(fleet.cli("drain", "member1", "--dry-run", "--yes").stdout, namespace)) == 5
    assert len(copies(fleet, namespace)) == 6 and not marks(fleet)

    drained = fleet.cli("drain", "member1", "--yes", check=False)
    assert drained.returncode == 1, drained.stderr
    assert f"configmap/guarded -n {namespace} stays: this resource is protected" in drained.stdout
    assert f"namespace/{namespace} stays: it is not empty" in drained.stdout
    assert copies(fleet, namespace) == ["guarded"]
    assert standing(fleet.member1.get("ConfigMap", namespace, "orphan")) == "unmarked"
    assert fleet.member1.get(foreign) == foreign
    assert marks(fleet) == {"federation.k8s.io/drain": "true"}

    # Status still calls the resource protected when the drain begins.
    fleet.controller.stop()
    fleet.host.patch(guarded, annotated(PROTECTED, None))
    requests = fleet.host.audit()
    with running(fleet, "drain", "member1", "--yes") as draining:
        eventually(lambda: bool(requests.writes(CLI)))
        fleet.controller.start()
        assert draining.finish() == 0
        assert "member1 is drained" in draining.output
    assert copies(fleet, namespace) == []
    fleet.cli("drain", "member1", "--undo")
    eventually(lambda: len(copies(fleet, namespace)), 6)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("typo", "the joined members are"), ("dead", "bring it back first"), ("host", "resume them")],
)
def test_a_drain_that_cannot_act_now_is_refused(own_fleet, name, advice):
    own_fleet.join("dead", endpoint=dead_endpoint())
    own_fleet.host.patch(*MEMBER[:2], "host", annotated("federation.k8s.io/paused", "true"))
    try:
        requests = own_fleet.host.audit()
        refused = own_fleet.cli("drain", name, "--yes", check=False)
        assert refused.returncode == 1 and advice in refused.stderr
        assert not requests.writes(CLI)
    finally:
        own_fleet.unjoin("dead")
        own_fleet.host.patch(*MEMBER[:2], "host", annotated("federation.k8s.io/paused", None))
