"""Another controller that keeps undoing our writes."""

import pytest

from tests.e2e.coexistence.templates import pod_of, set_containers, workload
from tests.e2e.harness import cluster_entry, eventually

IMAGE = ".spec.template.spec.containers[name=app].image"


def fight(member_ns, app, patch, manager):
    """Patches the copy over and over, until we back off. Returns what status says."""

    def backed_off():
        member_ns.member.patch(app.copy, patch, manager=manager)
        entry = cluster_entry(member_ns.fleet.host.get(app.resource), "member1")
        return entry.get("status") == "FieldConflict" and entry["message"]

    audit = member_ns.member.audit()
    message = eventually(backed_off)
    # Five repairs, of two writes at most, come at once; each later one waits twice as long.
    assert 5 <= len([w for w in audit.writes(namespace=member_ns.namespace) if w.code == 200]) <= 20
    return message


def test_a_fight_over_a_field_is_reported_and_ends_with_an_edit(member_ns):
    app, fleet = member_ns.federate("Deployment", workload("app")), member_ns.fleet
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:9"}]
    message = fight(member_ns, app, patch, "updater")

    assert f"updater keeps changing {IMAGE}" in message
    events = {"fieldSelector": "reason=FieldConflict"}
    [event] = eventually(lambda: fleet.host.list("Event", member_ns.namespace, **events))
    assert message in event["message"]
    series = {"cluster": "member1", "field": IMAGE, "manager": "updater"}
    assert fleet.controller.metric("federation_contested_fields", **series) == 1
    assert fleet.controller.metric("federation_field_conflicts", cluster="member1") >= 1

    # Backing off is not giving up.
    eventually(lambda: pod_of(app.copy)["containers"][0]["image"], "app:1")
    app.edit(set_containers(image="app:9"))
    assert fleet.controller.metric("federation_contested_fields", **series) == 0


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"metadata": {"annotations": None}}, "keeps being removed"),
        ({"metadata": {"labels": None}}, "keeps being"),
        ({"data": {"extra": "x"}}, "kubectl-patch keeps changing .data.extra"),
    ],
    ids=["stamp", "label", "addition"],
)
def test_other_fights_are_backed_off_from_too(member_ns, patch, words):
    app = member_ns.federate("ConfigMap", {"data": {"k": "v"}})
    assert words in fight(member_ns, app, patch, "kubectl-patch")
