"""For any state of a member's object, `federation diff` prints what the controller then does."""

import itertools
import json
import random
import re

from tests.e2e.harness import (
    MANAGED,
    STAMP,
    cluster_entry,
    consistently,
    eventually,
    federated,
    plain,
)

KUBEFED = "kubefed.io/managed"
LISTED = {"observedGeneration": 1, "clusters": [{"name": "member1"}]}
STATUSES = {
    "ours": LISTED | {"placementDigest": "x"},
    "kubefeds": LISTED,
    "unlisted": {"observedGeneration": 1, "placementDigest": "x"},
}
# The labels of the member's object, and how its stamp differs from the right one.
OBJECTS = {
    "absent": None,
    "foreign": ({}, None),
    "kubefeds": ({KUBEFED: "true"}, None),
    "relabelled": ({KUBEFED: "true"}, {}),
    "ours": ({MANAGED: "true"}, {}),
    "stray": ({MANAGED: "true"}, {"uid": "earlier"}),
    "newer": ({MANAGED: "true"}, {"generation": 9}),
    "theirs": ({MANAGED: "true"}, {"federation": "another"}),
    "opted-out": ({MANAGED: "false"}, {}),
}
MARKS = {
    "orphan": {"kubefed.io/orphan": "true"},
    "protected": {"federation.k8s.io/protected": "true"},
    "no-adopt": {"federation.k8s.io/adopt": "false"},
}
FINALIZED = {"finalizers": ["kubefed.io/sync-controller"]}
PRINTED = {"adopt": "write", "change": "write", "create": "write", "hold": "keep"}


def cases(seed):
    """Every removal without a mark, and a sample of the rest."""
    every = list(
        itertools.product(STATUSES, OBJECTS, ["selected", "deselected"], ["plain", *MARKS])
    )
    always = [case for case in every if case[2:] == ("deselected", "plain")]
    return always + random.Random(seed).sample([case for case in every if case not in always], 70)


def test_diff_prints_what_the_controller_then_does(private_fleet):
    fleet = private_fleet(members=1)
    host, member = fleet.host, fleet.member1
    identity = host.get("Namespace", "kube-system")["metadata"]["uid"]
    # A copy that status does not list is held, and with it all removals in its namespace.
    namespaces = {unlisted: fleet.new_namespace() for unlisted in (False, True)}
    fleet.controller.stop()
    before, edits = {}, []
    for status, found, placement, mark in cases(seed=13):
        key = namespaces[status == "unlisted"], f"{status}.{found}.{placement}.{mark}"
        old = federated("ConfigMap", *key, {"data": {"k": "old"}}, clusters=["member1"])
        old["metadata"] |= {"annotations": MARKS.get(mark, {})}
        stored = host.create(old | {"metadata": old["metadata"] | FINALIZED})
        host.update_status(stored, STATUSES[status])
        before[key] = None
        if OBJECTS[found]:
            labels, differences = OBJECTS[found]
            right = {"federation": identity, "uid": stored["metadata"]["uid"], "generation": 1}
            stamp = json.dumps(right | {"hash": "old"} | (differences or {}))
            marks = {"labels": labels, "annotations": {} if differences is None else {STAMP: stamp}}
            before[key] = member.create(plain("ConfigMap", *key, **marks, data={"k": "old"}))
        clusters = ["member1"] * (placement == "selected")
        new = federated("ConfigMap", *key, {"data": {"k": "new"}}, clusters=clusters)
        edits.append(new | {"metadata": old["metadata"]})
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": edits})

    printed = dict.fromkeys(before, "keep")
    output = fleet.cli("diff", "-f", "-", input=manifest, check=False).stdout
    for action, *key, remark in re.findall(r"^(\w+) +ConfigMap (\S+)/(\S+)(.*)", output, re.M):
        held = "federation approve" in remark
        printed[tuple(key)] = "held" if held else PRINTED.get(action, action)
    assert set(printed.values()) == {"write", "delete", "held", "release", "keep"}
    assert printed[namespaces[False], "kubefeds.kubefeds.deselected.plain"] == "delete"

    def done():
        copies, owners = (
            {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in listed}
            for listed in (member.list("ConfigMap"), host.list("FederatedConfigMap"))
        )
        return {key: _action(old, copies.get(key), owners[key]) for key, old in before.items()}

    def differences():
        return {key: (printed[key], now) for key, now in done().items() if now != printed[key]}

    fleet.cli("apply", "-f", "-", "--yes", input=manifest)
    fleet.controller.start()
    eventually(differences, {})
    consistently(differences, {})


def _action(before, after, owner):
    if after is None:
        return "delete" if before else "keep"
    if after["data"]["k"] == "new":
        return "write"
    if "hold" in cluster_entry(owner, "member1"):
        return "held"
    if before["metadata"].get("labels") and not after["metadata"].get("labels"):
        return "release"
    return "keep" if after == before else "something else"
