"""The cheaper ways to write a copy give the same result as an apply."""

import itertools
import random

import pytest

from tests.e2e.coexistence.templates import pod, pod_of, set_containers, workload
from tests.e2e.harness import eventually, labelled, mutate, webhook

CONTAINER = "/spec/template/spec/containers/0"
PATCH, APPLY, READ, TAKEOVER = "federation-patch", "federation", "get", "patch"


def requests(audit, member_ns):
    """The field manager, or else the verb, of each request about the copy."""
    made = audit.requests(namespace=member_ns.namespace, name=member_ns.name)
    return [request.query.get("fieldManager", request.verb) for request in made]


def deployment(pick):
    env = [
        {"name": name, "value": pick(name, "1", "2", "")} for name in pick("env", "ab", "ba", "a")
    ]
    probe = {"httpGet": {"port": pick("probe port", 80, "http")}}
    container = {
        "image": pick("image", "app:1", "app:2", "app:latest"),
        "args": pick("args", ["a"], ["b", "c"], []),
        "env": env,
        "ports": [
            {"containerPort": pick("port", 80, 81), "name": pick("port name", "http", "web")}
        ],
        "resources": {"requests": {"cpu": pick("cpu", "1", "1000m", "2")}},
        **pick("probe", {"readinessProbe": probe}, {}),
    }
    spec = {
        "hostIPC": pick("ipc", True, False),
        **pick("nodes", {"nodeSelector": {"a": "1"}}, {"nodeSelector": {"b": "1"}}, {}),
    }
    labels = pick("labels", {"tier": "1"}, {"tier": "2"}, {})
    body = workload("app", pod("app", container, **spec), replicas=pick("replicas", 1, 2, 0))
    return body | {"metadata": {"labels": labels}}


def service(pick):
    port = {"name": pick("name", "a", "b"), "port": pick("port", 80, 81), "protocol": "TCP"}
    port |= pick("target", {}, {"targetPort": 8080}, {"targetPort": "http"})
    selector = pick("selector", {"a": "1"}, {"a": "2"}, {"b": "1"})
    affinity = pick("affinity", {"sessionAffinity": "ClientIP"}, {"sessionAffinity": "None"}, {})
    return {"spec": {"clusterIP": "None", "ports": [port], "selector": selector, **affinity}}


def config_map(pick):
    return {"data": {key: pick(key, "1", "<\u2028>", "") for key in pick("keys", "ab", "a", "bc")}}


def versions(make, count):
    """Each differs from the last in one choice."""
    seeded, choices, last = random.Random(1), {}, None

    def pick(name, *options):
        return options[choices.setdefault(name, 0) % len(options)]

    while count:
        if (body := make(pick)) != last:
            count, last = count - 1, body
            yield body
        choices[seeded.choice(sorted(choices))] += seeded.randint(1, 2)


@pytest.mark.parametrize(
    ("api_version", "kind", "make", "count"),
    [
        ("apps/v1", "Deployment", deployment, 60),
        ("v1", "Service", service, 30),
        ("v1", "ConfigMap", config_map, 20),
    ],
)
def test_a_copy_equals_a_twin_that_is_only_applied(member_ns, api_version, kind, make, count):
    def content(obj):
        return obj.get("spec"), obj.get("data"), obj["metadata"].get("labels", {}).get("tier")

    audit, app = member_ns.member.audit(), None
    for body in versions(make, count):
        if app:
            edit = [{"op": "replace", "path": "/spec/template", "value": body}]
            member_ns.fleet.propagated(member_ns.fleet.host.patch(app.resource, edit))
        else:
            app = member_ns.federate(kind, body)
        twin = member_ns.member.apply(member_ns.manifest(api_version, kind, body, "twin"))
        assert content(app.copy) == content(twin)
    assert requests(audit, member_ns).count(PATCH) >= count // 6


def test_an_edit_is_one_request_unless_it_drops_what_was_patched(member_ns):
    app = member_ns.federate("ConfigMap", {"data": {"a": "1", "b": "1"}})
    for data, expected in (
        ({"a": "2"}, [PATCH]),
        ({"c": "1"}, [APPLY]),
        ({"b": None}, [APPLY]),
        ({"a": None}, [READ, TAKEOVER, APPLY]),
    ):
        audit = member_ns.member.audit()
        app.edit({"data": data})
        eventually(lambda audit=audit: requests(audit, member_ns), expected)
    assert app.copy["data"] == {"c": "1"}


def test_a_patch_never_lands_on_an_entry_that_a_webhook_put_first(member_ns):
    def inject(request):
        if len(pod_of(request["object"])["containers"]) == 1:
            return mutate({"op": "add", "path": CONTAINER, "value": {"name": "s", "image": "s:1"}})

    with webhook(member_ns.member, member_ns.namespace, inject, ["deployments"]):
        app = member_ns.federate("Deployment", workload("app"))
    copy = app.edit(set_containers(image="app:2"))
    assert {c["name"]: c["image"] for c in pod_of(copy)["containers"]} == {
        "s": "s:1",
        "app": "app:2",
    }

    audit = member_ns.member.audit()
    app.edit(set_containers(image="app:3"))
    eventually(lambda: requests(audit, member_ns), [APPLY])


def test_a_patched_value_is_still_ours_after_a_restart_without_records(member_ns):
    app, fleet = member_ns.federate("Deployment", workload("app")), member_ns.fleet
    copy = app.edit(set_containers(image="app:2"))
    fleet.controller.stop()
    for record in fleet.host.list("PropagatedVersion", member_ns.namespace):
        fleet.host.delete(record)
    audit = member_ns.member.audit()
    fleet.controller.start()
    eventually(lambda: fleet.host.get("PropagatedVersion", member_ns.namespace, "deployment-app"))
    assert requests(audit, member_ns) == [READ]

    member_ns.member.patch(copy, [{"op": "add", "path": f"{CONTAINER}/image", "value": "app:9"}])
    eventually(lambda: pod_of(app.copy)["containers"][0]["image"], "app:2")


def test_a_changed_value_is_put_back_without_a_read(member_ns):
    app = member_ns.federate("ConfigMap", {"data": {"k": "v"}})
    audit = member_ns.member.audit()
    member_ns.member.patch(app.copy, {"data": {"k": "other"}}, manager="kubectl-edit")
    eventually(lambda: app.copy["data"], {"k": "v"})
    eventually(lambda: requests(audit, member_ns), [APPLY])


def test_an_edit_that_also_adds_a_field_is_undone_in_one_step(member_ns):
    app = member_ns.federate("Deployment", workload("app"))
    hotfix = set_containers(image="app:9", args=["--debug"])
    edited = member_ns.member.patch(app.copy, hotfix, manager="kubectl-edit")
    eventually(lambda: pod_of(app.copy)["containers"][0]["image"], "app:1")
    assert "args" not in pod_of(app.copy)["containers"][0]
    assert app.copy["metadata"]["generation"] == edited["metadata"]["generation"] + 1


def test_a_repair_keeps_a_count_that_was_set_only_at_creation(member_ns):
    app = member_ns.federate("Deployment", workload("app", replicas=3), retainReplicas=True)
    member_ns.member.patch(
        app.copy, [{"op": "add", "path": f"{CONTAINER}/image", "value": "app:9"}]
    )
    eventually(lambda: pod_of(app.copy)["containers"][0]["image"], "app:1")
    assert app.copy["spec"]["replicas"] == 3


def test_an_edit_puts_back_the_order_of_a_list(member_ns):
    first = [{"name": name, "image": "i:1"} for name in ("migrate", "warm")]
    app = member_ns.federate(
        "Deployment", workload("app", pod("app", initContainers=first), replicas=1)
    )
    at = "/spec/template/spec/initContainers"
    swap = [{"op": "move", "from": f"{at}/1", "path": f"{at}/0"}]
    member_ns.member.patch(app.copy, swap, manager="kubectl-edit")
    copy = app.edit({"spec": {"replicas": 2}})
    assert [each["name"] for each in pod_of(copy)["initContainers"]] == ["migrate", "warm"]


def test_a_patched_key_is_pruned_after_ten_other_writers(member_ns):
    app = member_ns.federate("ConfigMap", {"data": {"a": "1", "b": "1"}})
    app.edit({"data": {"a": "2"}})
    writers = (f"tool{number}" for number in itertools.count())

    def folded():
        name = next(writers)
        copy = member_ns.member.patch(app.copy, labelled(name, "x"), manager=name)
        return PATCH not in [entry["manager"] for entry in copy["metadata"]["managedFields"]]

    def ours_alone(key):
        entries = app.copy["metadata"]["managedFields"]
        return [e["manager"] for e in entries if key in e["fieldsV1"].get("f:data", {})] == [APPLY]

    eventually(folded)
    eventually(lambda: ours_alone("f:a"))
    assert app.edit({"data": {"a": None}})["data"] == {"b": "1"}


def test_a_patched_key_is_pruned_after_release_and_adoption(member_ns):
    app = member_ns.federate("ConfigMap", {"data": {"a": "1", "b": "1"}})
    app.edit({"data": {"a": "2"}})
    orphan = {"metadata": {"annotations": {"kubefed.io/orphan": "true"}}}
    member_ns.fleet.host.delete(member_ns.fleet.host.patch(app.resource, orphan), wait=True)
    assert app.copy["data"] == {"a": "2", "b": "1"}
    assert member_ns.federate("ConfigMap", {"data": {"b": "1"}}).copy["data"] == {"b": "1"}


def test_a_patched_count_survives_being_dropped(member_ns):
    app = member_ns.federate("Deployment", workload("app", replicas=2))
    app.edit({"spec": {"replicas": 4}})
    assert app.edit({"spec": {"replicas": None}})["spec"]["replicas"] == 4
