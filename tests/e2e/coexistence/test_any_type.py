"""Types that come late, go away, and differ between members. The controller is never restarted."""

from dataclasses import dataclass

import pytest

from tests.e2e.coexistence.templates import ANYTHING, STRING, definition, pod, properties, workload
from tests.e2e.harness import SYSTEM, Fleet, cluster_entry, eventually, federated, unique

CRD = "CustomResourceDefinition"


@dataclass
class CustomType:
    fleet: Fleet
    namespace: str
    kind: str
    group: str

    def definition(self, *args, **options):
        return definition(self.kind, self.group, *args, **options)

    def define(self, cluster, *args, **options):
        crd = cluster.apply(self.definition(*args, **options))
        cluster.path(self.kind, "any", "any")  # Waits for discovery.
        return crd

    def enable(self):
        self.fleet.cli("enable", self.kind, "--version=v1")

    def federate(self, template, name="app", **options):
        resource = federated(self.kind, self.namespace, name, template, **options)
        return self.fleet.host.create(resource)

    def spec_in(self, member, name="app"):
        return member.get(self.kind, self.namespace, name)["spec"]


@pytest.fixture
def custom(fleet, namespace):
    kind = unique("Cog").replace("-", "")
    made = CustomType(fleet, namespace, kind, f"{kind.lower()}.example.com")
    yield made
    name = made.definition()["metadata"]["name"]
    fleet.host.delete(CRD, f"federated{kind.lower()}s.types.kubefed.io", wait=True)
    fleet.host.delete("FederatedTypeConfig", SYSTEM, name)
    for member in fleet.members:
        member.delete(CRD, name, wait=True)


def test_a_crd_comes_and_goes_in_one_member(fleet, custom):
    custom.define(fleet.member1)
    custom.enable()
    app, doomed = (custom.federate({"spec": {"size": 1}}, name) for name in ("app", "doomed"))
    assert "install its CRD" in fleet.cluster_status(app, "member2", "TypeNotServed")["message"]
    fleet.cluster_status(doomed, "member1", None)
    fleet.host.delete(doomed, wait=True)
    assert fleet.member1.get(custom.kind, custom.namespace, "doomed") is None

    crd = custom.define(fleet.member2)
    fleet.propagated(app)
    assert custom.spec_in(fleet.member2) == {"size": 1}
    audit = fleet.member1.audit()
    counted = fleet.propagated(custom.federate({"spec": {"size": 1}}, "counted"))
    fleet.propagated(fleet.host.patch(counted, {"spec": {"template": {"spec": {"size": 2}}}}))
    eventually(lambda: [r.code for r in audit.requests(namespace=custom.namespace)], [201, 200])

    fleet.member2.delete(crd, wait=True)
    fleet.cluster_status(app, "member2", "TypeNotServed")
    fleet.host.patch(app, {"spec": {"template": {"spec": {"size": 2}}}})
    eventually(lambda: custom.spec_in(fleet.member1), {"size": 2})

    custom.define(fleet.member2)
    fleet.propagated(app)
    assert custom.spec_in(fleet.member2) == {"size": 2}


def test_instances_may_come_before_their_federated_crd(fleet, custom):
    crd = custom.define(fleet.member1)
    fleet.cli("enable", custom.kind, "crd")
    app = custom.federate({"spec": {"size": 1}})
    fleet.cluster_status(app, "member2", "TypeNotServed")

    wrapped = federated(CRD, None, crd["metadata"]["name"], custom.definition())
    fleet.propagated(fleet.host.create(wrapped))
    fleet.propagated(app)
    assert custom.spec_in(fleet.member2) == {"size": 1}

    for resource in app, wrapped:
        fleet.host.delete(resource, wait=True)
    fleet.cli("disable", "customresourcedefinitions", "--delete-crd")


def test_the_templates_version_wins_and_is_never_relabelled(fleet, custom):
    def written_as(member):
        copy = member.get(custom.kind, custom.namespace, "app")
        return [entry["apiVersion"] for entry in copy["metadata"]["managedFields"]]

    v2 = f"{custom.group}/v2"
    custom.define(fleet.member1, versions=("v1", "v2"))
    custom.define(fleet.member2, versions=("v1",))
    custom.enable()
    app = custom.federate({"apiVersion": v2, "spec": {"size": 1}})
    assert "v1, not as v2" in fleet.cluster_status(app, "member2", "VersionNotServed")["message"]
    fleet.cluster_status(app, "member1", None)
    assert written_as(fleet.member1) == [v2]
    assert fleet.member2.list(custom.kind, custom.namespace) == []

    custom.define(fleet.member2, versions=("v1", "v2"))
    fleet.propagated(app)
    assert written_as(fleet.member2) == [v2]

    # The type config's version goes, and our watch has to move to another.
    unserve = [{"op": "add", "path": "/spec/versions/0/served", "value": False}]
    fleet.member2.patch(custom.definition(), unserve)
    copy = f"{custom.kind}.{v2}", custom.namespace, "app"
    eventually(lambda: fleet.member2.get(f"{custom.kind}.{custom.group}/v1", *copy[1:]), None)
    assert fleet.member2.delete(*copy)
    eventually(lambda: fleet.member2.get(*copy)["spec"], {"size": 1})


def test_no_unknown_field_is_dropped_silently(fleet, custom):
    embedded = ANYTHING | {"x-kubernetes-embedded-resource": True}
    custom.define(fleet.member1)
    custom.define(
        fleet.member2,
        properties(
            pod=embedded,
            metadata={"type": "object"},
            free=ANYTHING | properties(x=properties(a=STRING)),
        ),
    )
    custom.enable()
    cases = {
        "spec.size": {"size": 0},
        "spec.pod.metadata.size": {
            "pod": {"apiVersion": "v1", "kind": "Pod", "metadata": {"size": 1}}
        },
        "spec.metadata.labels": {"metadata": {"labels": {"a": "b"}}},
        "spec.metadata.finalizers": {"metadata": {"finalizers": ["a"]}},
        "spec.free.x.b": {"free": {"x": {"a": "known", "b": False}}},
    }
    apps = {path: custom.federate({"spec": spec}, path) for path, spec in cases.items()}
    for path, app in apps.items():
        fleet.cluster_status(app, "member1", None)
        fleet.observed(app, until=lambda obj, path=path: path in str(cluster_entry(obj, "member2")))

    custom.define(fleet.member2)
    for path, app in apps.items():
        fleet.propagated(app)
        assert custom.spec_in(fleet.member2, path) == cases[path]


def test_unknown_fields_of_built_in_kinds_are_reported(member_ns):
    nested = pod("app")
    nested["metadata"]["lables"] = {"a": "b"}
    for name, kind, template, status in [
        (
            "imagepull",
            "Deployment",
            workload("app", pod("app", {"imagepull": "x"})),
            "CreationFailed",
        ),
        ("lables", "Deployment", workload("app", nested), "CreationFailed"),
        ("datum", "Secret", {"datum": {"password": "hunter2"}}, "CreationFailed"),
        ("anotations", "ConfigMap", {"metadata": {"anotations": {}}}, "ComputeResourceFailed"),
    ]:
        app = member_ns.federate(kind, template, name, wait=False)
        message = app.reports(status)
        assert name in message.rpartition("):")[2] and "hunter2" not in message
        assert app.copy is None


def test_a_broken_aggregated_api_hides_no_other_group(fleet, custom, request):
    group = f"down.{custom.group}"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": custom.namespace, "name": "absent"}}
    head = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    broken = fleet.member2.create(head | {"metadata": {"name": f"v1.{group}"}, "spec": spec})
    request.addfinalizer(lambda: fleet.member2.delete(broken, wait=True))
    eventually(lambda: fleet.member2.get(broken)["status"]["conditions"][0]["status"], "False")

    for member in fleet.members:
        custom.define(member)
    custom.enable()
    overrides = [{"clusterName": "member2", "merge": {"spec": {"size": 2}}}]
    app = fleet.propagated(custom.federate({"spec": {"size": 1}}, overrides=overrides))
    assert custom.spec_in(fleet.member2) == {"size": 2}
    fleet.host.delete(app, wait=True)


def test_a_merge_takes_its_keys_from_each_members_schema(fleet, custom):
    users = {"type": "array", "items": properties(id=STRING, role=STRING) | {"required": ["id"]}}
    keyed = users | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]}
    custom.define(fleet.member1, properties(users=keyed))
    custom.define(fleet.member2, properties(users=users))
    custom.enable()
    ann, bob = {"id": "ann", "role": "admin"}, {"id": "bob", "role": "admin"}
    overrides = [{"clusterSelector": {}, "merge": {"spec": {"users": [bob]}}}]
    template = {"spec": {"users": [ann, bob | {"role": "guest"}]}}
    fleet.propagated(custom.federate(template, overrides=overrides))
    assert [custom.spec_in(member)["users"] for member in fleet.members] == [[ann, bob], [bob]]

    custom.define(fleet.member2, properties(users=keyed))
    eventually(lambda: custom.spec_in(fleet.member2)["users"], [ann, bob])
