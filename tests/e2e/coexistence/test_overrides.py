"""Overrides by patch, by merge and by label; substitution; and specs that are invalid."""

import json

from tests.e2e.coexistence.templates import pod, pod_of, set_containers, workload
from tests.e2e.harness import SYSTEM, eventually, federated


def data(fleet, namespace):
    return [member.get("ConfigMap", namespace, "app")["data"] for member in fleet.members]


def test_a_merge_survives_reordering(member_ns):
    env = [{"name": name, "value": "base"} for name in ("A", "B", "C")]
    ports = [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]
    template = pod("app", {"env": env, "ports": ports})
    containers = template["spec"]["containers"]
    containers.append({"name": "proxy", "image": "proxy:1"})
    merge = set_containers(
        image="app:eu",
        env=[{"name": "B", "value": "eu"}, {"name": "A", "$patch": "delete"}],
        ports=[{"containerPort": 53, "protocol": "TCP", "name": "dns"}],
    )
    overrides = [{"clusterName": "member1", "merge": merge}]
    app = member_ns.federate("Deployment", workload("app", template), overrides=overrides)

    def check(copy):
        found = {container["name"]: container for container in pod_of(copy)["containers"]}
        assert {name: c["image"] for name, c in found.items()} == {
            "app": "app:eu",
            "proxy": "proxy:1",
        }
        assert {e["name"]: e["value"] for e in found["app"]["env"]} == {"B": "eu", "C": "base"}
        names = {port["protocol"]: port.get("name") for port in found["app"]["ports"]}
        assert names == {"TCP": "dns", "UDP": None}

    check(app.copy)
    for entries in containers, env, ports:
        entries.reverse()
    check(app.edit({"spec": {"template": template}}))


def test_json_patch_is_as_lenient_as_kubefeds(member_ns):
    container = "/spec/template/spec/containers/-1"
    operations = [
        {"path": "/spec/replicas", "value": 3},
        {"op": "add", "path": f"{container}/args/-", "value": "last"},
        {"op": "remove", "path": f"{container}/args/0"},
        {"op": "add", "path": "/metadata/annotations/example.com~1zone", "value": "a"},
    ]
    template = workload("app", pod("app", {"args": ["first", "second"]}))
    app = member_ns.federate("Deployment", template, overrides={"member1": operations})
    copy = app.copy
    assert (copy["spec"]["replicas"], pod_of(copy)["containers"][0]["args"]) == (
        3,
        ["second", "last"],
    )
    assert copy["metadata"]["annotations"]["example.com/zone"] == "a"

    app.submit(set_containers(image="app:2"))
    assert f"{container}/args/-" in app.reports("ApplyOverridesFailed")
    assert app.copy == copy


def test_overrides_by_label_come_first_and_follow_the_labels(fleet, namespace):
    overrides = [
        {"clusterName": "member1", "clusterOverrides": [{"path": "/data/a", "value": "name"}]},
        {"clusterSelector": {}, "merge": {"data": {"a": "all", "b": "all"}}},
        {"clusterSelector": {"matchLabels": {"region": "eu"}}, "merge": {"data": {"b": "eu"}}},
    ]
    fleet.propagated(
        fleet.host.create(federated("ConfigMap", namespace, "app", overrides=overrides))
    )
    assert data(fleet, namespace) == [{"a": "name", "b": "eu"}, {"a": "all", "b": "all"}]

    fleet.host.patch(
        "KubeFedCluster", SYSTEM, "member2", {"metadata": {"labels": {"region": "eu"}}}
    )
    eventually(lambda: data(fleet, namespace)[1], {"a": "all", "b": "eu"})


def test_substitution_is_opt_in_and_needs_its_labels(fleet, namespace):
    text = {"url": "${cluster.name}.${cluster.labels.region}", "shell": "${HOME} $${cluster.name}"}
    app = fleet.propagated(
        fleet.host.create(federated("ConfigMap", namespace, "app", {"data": text}))
    )
    assert data(fleet, namespace) == [text, text]

    fleet.propagated(fleet.host.patch(app, {"spec": {"substitute": True}}))
    filled = [
        {"url": url, "shell": "${HOME} ${cluster.name}"} for url in ("member1.eu", "member2.us")
    ]
    assert data(fleet, namespace) == filled

    fleet.host.patch("KubeFedCluster", SYSTEM, "member2", {"metadata": {"labels": None}})
    assert "'region'" in fleet.cluster_status(app, "member2", "ApplyOverridesFailed")["message"]
    fleet.cluster_status(app, "member1", None)
    assert data(fleet, namespace) == filled


def test_a_malformed_template_stops_no_other_object(member_ns):
    fleet = member_ns.fleet
    # As text, since Python's JSON library gives up long before the API server does.
    deep = federated("ConfigMap", member_ns.namespace, "deep", {"data": "DEEP"})
    text = json.dumps(deep).replace('"DEEP"', '{"a":' + "[" * 5000 + "]" * 5000 + "}")
    collection = fleet.host.path(deep).removesuffix("/deep")
    fleet.host.kubectl("create", "--raw", collection, "-f", "-", input=text)

    for name, template, status in [
        ("labels", {"metadata": {"labels": ["a"]}}, "ComputeResourceFailed"),
        ("version", {"apiVersion": "../apps/v1"}, "ComputeResourceFailed"),
        ("number", {"data": {"port": 80}}, "CreationFailed"),
        ("list", {"data": [None]}, "CreationFailed"),
    ]:
        assert member_ns.federate("ConfigMap", template, name, wait=False).reports(status)

    def reason():
        path = "{.status.conditions[0].reason}"
        get = ("get", "fcm", "deep", "-n", member_ns.namespace, f"-ojsonpath={path}")
        return fleet.host.kubectl(*get).stdout

    eventually(reason, "InvalidSpec")
    fleet.controller.restart()
    assert member_ns.federate("ConfigMap", {"data": {"k": "v"}}).copy["data"] == {"k": "v"}
    fleet.host.kubectl("delete", "fcm", "deep", "-n", member_ns.namespace)
