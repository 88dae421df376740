import pytest

from federation.admin.host.type_lookup import (
    TypeNotFound,
    find_type,
    find_type_config,
    matching,
    union,
)
from federation.api.defaults import DEFAULT_TYPES
from federation.api.typeconfig import type_config_for
from federation.errors import UserError
from federation.kube.discovery import Discovery, ServedType
from federation.objects import ResourceType


def served(name, kind, *short_names, versions=("v1",)):
    plural, _, group = name.partition(".")
    resource = ResourceType(group, versions[0], plural, kind)
    return ServedType(resource, list(versions), kind.lower(), list(short_names), [], [])


def cluster(*types, broken=()):
    return Discovery({each.type.name: each for each in types}, set(broken))


CLUSTER = cluster(
    served("services", "Service", "svc"),
    served("services.serving.example.com", "Service", "ksvc"),
    served("deployments.apps", "Deployment", "deploy"),
    served("gateways.a.example.com", "Gateway", "gw", versions=("v2", "v1")),
    served("gateways.b.example.com", "Gateway"),
    served("shortcuts.example.com", "Shortcut", "deployment"),
    broken=["metrics.example.com"],
)


@pytest.mark.parametrize(
    ("typed", "name", "version"),
    [
        ("Deployment", "deployments.apps", "v1"),
        ("DEPLOYMENTS", "deployments.apps", "v1"),
        ("deploy", "deployments.apps", "v1"),
        ("deploy.apps", "deployments.apps", "v1"),
        ("service", "services", "v1"),
        ("Service.serving.example.com", "services.serving.example.com", "v1"),
        ("services.v1", "services", "v1"),
        ("gw", "gateways.a.example.com", "v2"),
        ("gateways.v1.a.example.com", "gateways.a.example.com", "v1"),
    ],
)
def test_names(typed, name, version):
    (found,) = matching(typed, CLUSTER)
    assert (found.name, found.version) == (name, version)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("gateway", "ambiguous; choose one of gateways.a.example.com, gateways.b.example.com"),
        ("deploymnts", "not found; did you mean deployments.apps"),
        ("deployments.batch", "not found"),
        ("deployments.v9.apps", "not found"),
        ("", "not found"),
        ("pods.metrics.example.com", "metrics.example.com does not answer"),
    ],
)
def test_names_that_pick_no_one_type(typed, message):
    with pytest.raises(UserError, match=message):
        find_type(typed, CLUSTER)


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [
        ([("v2", "v1"), ("v1",)], "v1"),
        ([("v2", "v1"), ("v1", "v2")], "v2"),
        ([("v2",), ("v1",), ("v1",)], "v1"),
    ],
)
def test_a_union_picks_the_version_that_most_clusters_serve(versions, chosen):
    clusters = [cluster(served("zones.a.io", "Zone", versions=each)) for each in versions]
    found = find_type("zone", union([cluster(), *clusters]))
    assert (found.type.version, sorted(found.versions)) == (chosen, ["v1", "v2"])


CONFIGS = [type_config_for(target) for target in DEFAULT_TYPES]


@pytest.mark.parametrize(
    "typed",
    [
        "deploy",
        "fdeploy",
        "Deployment",
        "FederatedDeployment",
        "deployments.apps",
        "federateddeployments.types.kubefed.io",
    ],
)
def test_a_type_config_goes_by_either_types_names(typed):
    assert find_type_config(typed, CONFIGS).metadata.name == "deployments.apps"


def test_short_names_of_other_types_come_from_the_host():
    configs = [*CONFIGS, type_config_for(ResourceType("a.io", "v1", "zones", "Zone"))]
    host = cluster(served("federatedzones.types.kubefed.io", "FederatedZone", "fzn"))
    assert find_type_config("zn", configs, host).metadata.name == "zones.a.io"
    with_target = cluster(served("zones.a.io", "Zone", "zn"))
    assert find_type_config("zn", configs, with_target).metadata.name == "zones.a.io"
    with pytest.raises(TypeNotFound, match="not enabled"):
        find_type_config("zn", configs)
