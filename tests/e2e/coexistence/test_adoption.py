"""Objects that other tools made become copies in place."""

import json

import pytest

from federation.sandbox import conda_program
from tests.e2e.coexistence.templates import job, pod, pod_of, set_containers, workload
from tests.e2e.harness import consistently, eventually
from tests.e2e.harness.commands import run

ENV = [{"name": "LATER_DROPPED", "value": "1"}]
THEIRS = {
    "labels": {"team": "shop", "tier": "web"},
    "annotations": {"owner": "ann"},
    "finalizers": ["example.com/keep"],
}


def kubectl(*args):
    return lambda member_ns, obj, _: member_ns.member.kubectl(
        *args, "-f", "-", input=json.dumps(obj)
    )


def helm(member_ns, obj, folder):
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    (folder / "templates" / "app.yaml").write_text(json.dumps(obj))
    install = [conda_program("helm", "kubernetes-helm"), "install", "app", folder]
    target = ["--kube-context", member_ns.member.context, "--namespace", member_ns.namespace]
    run([*install, *target], member_ns.member.kubeconfig, env={"HOME": str(folder)})


def put(member_ns, obj, _):
    member_ns.member.create(obj | workload("app"), manager="deployer")
    member_ns.member.replace(obj, manager="Go-http-client")


def untracked(member_ns, obj, _):
    member_ns.member.patch(member_ns.member.create(obj), {"metadata": {"managedFields": [{}]}})


AUTHORS = {
    "kubectl create": kubectl("create"),
    "kubectl apply": kubectl("apply"),
    "kubectl apply --server-side": kubectl("apply", "--server-side"),
    "helm": helm,
    "PUT": put,
    "no managedFields": untracked,
}


@pytest.mark.parametrize("author", AUTHORS)
def test_adoption_prunes_the_body_and_keeps_the_metadata(member_ns, author, tmp_path):
    template = workload("app", pod("app", {"env": ENV}))
    original = {"metadata": THEIRS, "spec": template["spec"] | {"minReadySeconds": 9}}
    AUTHORS[author](member_ns, member_ns.manifest("apps/v1", "Deployment", original), tmp_path)
    before = member_ns.member.get("Deployment", member_ns.namespace, "app")

    app = member_ns.federate("Deployment", template | {"metadata": {"labels": {"tier": "web"}}})
    adopted = app.copy
    assert adopted["metadata"]["uid"] == before["metadata"]["uid"]
    assert adopted["spec"]["template"] == before["spec"]["template"]
    assert "minReadySeconds" not in adopted["spec"]

    audit = member_ns.member.audit()
    after = app.edit(set_containers() | {"metadata": None})
    assert "env" not in pod_of(after)["containers"][0]
    metadata = after["metadata"]
    assert "tier" not in metadata["labels"] and metadata["labels"]["team"] == "shop"
    assert metadata["annotations"].items() >= before["metadata"]["annotations"].items()
    assert metadata["finalizers"] == THEIRS["finalizers"]
    eventually(lambda: [r.verb for r in audit.requests(namespace=member_ns.namespace)], ["patch"])
    member_ns.member.patch(after, {"metadata": {"finalizers": None}})


@pytest.mark.parametrize("author", ["kubectl create", "no managedFields"])
def test_adoption_keeps_what_the_member_allocated(member_ns, author):
    service = {"spec": {"type": "NodePort", "ports": [{"port": 80}]}}
    ports = [{"name": name, "containerPort": 80} for name in ("http", "metrics")]
    for api_version, kind, template in [
        ("v1", "Service", service),
        ("batch/v1", "Job", job("app", suspend=True)),
        ("apps/v1", "Deployment", workload("app", pod("app", {"ports": ports}))),
    ]:
        AUTHORS[author](member_ns, member_ns.manifest(api_version, kind, template), None)
        before = member_ns.member.get(kind, member_ns.namespace, "app")
        assert member_ns.federate(kind, template).copy["spec"] == before["spec"]


def test_adoption_keeps_what_a_controller_added(member_ns):
    original = member_ns.create("v1", "ConfigMap", {"data": {"k": "v", "old": "x"}})
    member_ns.member.patch(original, {"data": {"ca.crt": "injected"}}, manager="injector")
    app = member_ns.federate("ConfigMap", {"data": {"k": "new"}})
    assert app.copy["data"] == {"k": "new", "ca.crt": "injected"}


def test_one_resource_can_refuse_adoption(member_ns):
    original = member_ns.create("v1", "ConfigMap", {"data": {"k": "theirs"}})
    template, refusal = {"data": {"k": "ours"}}, {"federation.k8s.io/adopt": "false"}
    assert member_ns.federate("ConfigMap", template, "new", annotations=refusal).copy

    app = member_ns.federate("ConfigMap", template, wait=False, annotations=refusal)
    app.reports("AlreadyExists")
    consistently(lambda: app.copy, original, seconds=0.5)

    member_ns.fleet.host.patch(app.resource, {"metadata": {"annotations": None}})
    app.reports(None)
    assert app.copy["data"] == {"k": "ours"}


def test_once_one_object_is_adopted_the_next_is_looked_for_first(member_ns):
    for name in "first", "second":
        member_ns.create("v1", "ConfigMap", {"data": {"k": "old"}}, name)
    member_ns.federate("ConfigMap", {"data": {"k": "new"}}, "first")
    audit = member_ns.member.audit()
    for name in "second", "third", "fourth":
        assert member_ns.federate("ConfigMap", {"data": {"k": "new"}}, name).copy["data"] == {
            "k": "new"
        }

    def codes(name):
        return [
            request.code for request in audit.requests(namespace=member_ns.namespace, name=name)
        ]

    assert [codes("second"), codes("third")] == [[200, 200, 200], [404, 201]]
    eventually(lambda: codes("fourth"), [201])
