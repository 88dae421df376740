"""`federation enable` and `disable`."""

import pytest
import yaml

from tests.e2e.harness import CLI, SYSTEM, eventually, federated, unique

CRD = "CustomResourceDefinition"
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


@pytest.fixture
def kind():
    return unique("Gear").replace("-", "")


@pytest.fixture
def define(fleet, kind):
    """Gives a cluster a CRD of this kind, and returns its name. The last version is stored."""
    plural = f"{kind.lower()}s"

    def add(cluster, group="a.example.com", versions=("v1",), short_names=()):
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": short_names},
            "versions": [
                {"name": v, "served": True, "storage": v == versions[-1], "schema": ANYTHING}
                for v in versions
            ],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD}
        cluster.create(head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        cluster.path(f"{kind}.{group}", "any", "any")  # Waits for discovery.
        return f"{plural}.{group}"

    yield add
    for cluster in fleet.clusters.values():
        cluster.revive()
        for crd in cluster.list(CRD):
            if plural in crd["metadata"]["name"]:
                cluster.delete(crd, wait=True)
    for config in fleet.host.list("FederatedTypeConfig", SYSTEM):
        if plural in config["metadata"]["name"]:
            fleet.host.delete(config)


def refused(fleet, *args, **options):
    result = fleet.cli(*args, check=False, **options)
    assert result.returncode == 1, result.stdout
    assert result.stderr.splitlines()[-1].startswith("error: "), result.stderr
    return result.stderr


def test_a_type_that_only_members_have_is_enabled_and_disabled(fleet, namespace, kind, define):
    name = define(fleet.member1, versions=("v2", "v1"), short_names=[f"x{kind.lower()}", "cm"])
    define(fleet.member2)

    fleet.cli("enable", f"x{kind.lower()}")
    config = fleet.host.get("FederatedTypeConfig", SYSTEM, name)
    assert config["spec"]["targetType"]["version"] == "v1", "the one that both members serve"
    crd = fleet.host.get(CRD, f"federated{kind.lower()}s.types.kubefed.io")
    assert crd["spec"]["names"]["shortNames"] == [f"fx{kind.lower()}"], "fcm is taken"
    gear = fleet.propagated(
        fleet.host.apply(federated(kind, namespace, "g", {"spec": {"teeth": 9}}))
    )
    copy = fleet.member1.get(kind, namespace, "g")
    assert copy["spec"] == {"teeth": 9}

    assert f"still holds {namespace}/g" in refused(fleet, "disable", kind, "--delete-crd")
    assert "keep running" in fleet.cli("disable", kind).stderr
    assert fleet.host.get(config) is None
    fleet.host.patch(gear, {"spec": {"template": {"spec": {"teeth": 10}}}})

    fleet.cli("enable", name)
    fleet.propagated(gear)
    again = fleet.member1.get(copy)
    assert (again["metadata"]["uid"], again["spec"]) == (copy["metadata"]["uid"], {"teeth": 10})

    fleet.host.delete(gear, wait=True)
    fleet.cli("disable", kind)
    fleet.cli("disable", name, "--delete-crd", "--version", "v1")
    eventually(lambda: fleet.host.get(crd), None)


def test_enabling_frees_a_crd_that_was_deleted_while_disabled(fleet, namespace, kind, define):
    define(fleet.member1)
    fleet.cli("enable", kind)
    fleet.propagated(fleet.host.apply(federated(kind, namespace, "g", {}, clusters=["member1"])))
    fleet.cli("disable", kind)
    fleet.controller.restart()
    crd = fleet.host.delete(CRD, f"federated{kind.lower()}s.types.kubefed.io")

    assert "is being deleted" in refused(fleet, "enable", kind)
    eventually(lambda: fleet.host.get(crd), None)
    assert "labels" not in fleet.member1.get(kind, namespace, "g")["metadata"]


def test_one_kind_in_two_groups(fleet, kind, define):
    first, second = define(fleet.member1), define(fleet.member2, "b.example.com")
    assert f"ambiguous; choose one of {first}, {second}" in refused(fleet, "enable", kind)
    assert "with --federated-group" in refused(fleet, "enable", first, second)
    assert fleet.host.get("FederatedTypeConfig", SYSTEM, first) is None

    directives = [
        {
            "apiVersion": "core.kubefed.io/v1beta1",
            "kind": "EnableTypeDirective",
            "metadata": {"name": name},
            "spec": spec,
        }
        for name, spec in [(first, None), (second, {"federatedGroup": "types.example.com"})]
    ]
    fleet.cli("enable", "-f", "-", input=yaml.safe_dump_all(directives))
    for group in ("types.kubefed.io", "types.example.com"):
        assert fleet.host.list(f"Federated{kind}.{group}") == []

    fleet.cli("disable", first)
    missing = refused(fleet, "orphaning-deletion", "status", kind, "x")
    assert f"there is no Federated{kind} 'x'" in missing


def test_printing_changes_nothing_and_does_not_wait_for_a_frozen_member(fleet, kind, define):
    name = define(fleet.member1, versions=("v2", "v1"))
    fleet.member2.freeze()
    audit = fleet.host.audit()

    printed = fleet.cli("enable", kind, "--version=v1", "--federated-version=v9", "-o", "yaml")
    crd, config = yaml.safe_load_all(printed.stdout)
    assert "not searched: member2" in printed.stderr
    assert (config["metadata"]["name"], config["spec"]["targetType"]["version"]) == (name, "v1")
    assert crd["spec"]["versions"][0]["name"] == "v9"
    assert f"{name} created (dry run)" in fleet.cli("enable", kind, "--dry-run").stdout
    assert "secrets deleted (dry run)" in fleet.cli("disable", "secrets", "--dry-run").stdout
    assert audit.writes(CLI) == []


def test_enabling_again_keeps_the_rest_of_a_type_config(fleet):
    edit = {"propagation": "Disabled", "statusCollection": "Enabled"}
    config = fleet.host.patch("FederatedTypeConfig", SYSTEM, "jobs.batch", {"spec": edit})
    fleet.cli("enable", "Job")
    assert fleet.host.get(config)["spec"] == config["spec"] | {"propagation": "Enabled"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("enable nonesuch", "not found"),
        ("enable deploy --version v9", "not found at version v9; choose one of v1"),
        ("enable tokenreviews", "cannot be federated"),
        ("enable deploy --federated-group other.example.com", "already federated"),
        ("enable cronjobs --federated-group undotted", "cannot be the group"),
        ("disable nonesuch", "not enabled"),
    ],
)
def test_refusals(fleet, args, message):
    audit = fleet.host.audit()
    assert message in refused(fleet, *args.split())
    assert audit.writes(CLI) == []
