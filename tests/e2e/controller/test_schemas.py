"""What the API server refuses and fills in, with no webhook."""

import pytest

from federation.api.crds import federated_crd
from federation.api.crds.leniency import admits
from federation.api.typeconfig import type_config_for
from federation.objects import ResourceType
from tests.e2e.harness import SYSTEM, ApiError, eventually, federated

DEPLOYMENTS = ResourceType("apps", "v1", "deployments", "Deployment")


def stored(fleet, body):
    """As the server would store it."""
    collection = fleet.host.path(body).rpartition("/")[0]
    return fleet.host.request("POST", collection, body, dryRun="All")


def refusal(fleet, body):
    try:
        stored(fleet, body)
    except ApiError as error:
        assert error.code == 422, error
        return str(error)
    return None


def check(fleet, body, blamed):
    """`blamed` is part of the refusal, or None if the object is fine."""
    message = refusal(fleet, body)
    assert message is None if blamed is None else blamed in str(message)


def core(kind, spec, name="sample"):
    metadata = {"name": name, "namespace": SYSTEM}
    return {
        "apiVersion": "core.kubefed.io/v1beta1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }


def selecting(**requirement):
    return {"placement": {"clusterSelector": {"matchExpressions": [{"key": "a"} | requirement]}}}


def patching(*operations):
    return {"overrides": [{"clusterName": "a", "clusterOverrides": list(operations)}]}


def test_federated_resources(fleet):
    """Also shows that `admits`, which decides on a lenient schema, agrees with the server."""
    cases = [
        ({}, None),
        (selecting(operator="In", values=["", "b"], key="example.com/Tier_1"), None),
        (selecting(operator="Exists"), None),
        (selecting(operator="DoesNotExist", values=[]), None),
        (selecting(operator="Equals", values=["b"]), "operator"),
        (selecting(operator="In"), "matchExpressions"),
        (selecting(operator="NotIn", values=[]), "matchExpressions"),
        (selecting(operator="Exists", values=["b"]), "matchExpressions"),
        (selecting(operator="Exists", key="a b"), "key"),
        (selecting(operator="In", values=["b\n"]), "values"),
        ({"placement": {"clusterSelector": {"matchLabels": {"a": "b,c"}}}}, "matchLabels"),
        ({"placement": {"clusters": [{}]}}, "name"),
        (patching({"path": "/a", "value": [None, {"b": 1.5}]}, {"path": "/b", "op": ""}), None),
        (patching({"path": "/a", "op": "move"}), "op"),
        (patching({"path": "spec/replicas"}), "path"),
        (patching(*[{"path": "/a"}] * 1000), None),
        (patching(*[{"path": "/a"}] * 1001), "at most 1000"),
        ({"overrides": [{"clusterName": "a"}] * 1000}, None),
        ({"overrides": [{"clusterName": "a"}] * 1001}, "at most 1000"),
        ({"overrides": [{"clusterSelector": {}, "merge": {"a": {"$patch": "delete"}}}]}, None),
        ({"overrides": [{"clusterOverrides": []}]}, "clusterName"),
        ({"overrides": [{"clusterName": "a", "clusterSelector": {}}]}, "only one"),
        ({"rollout": {"soak": "0s", "waves": [{"clusterSelector": {}, "deadline": "1h"}]}}, None),
        ({"rollout": {"waves": [{"clusterSelector": {}, "soak": "5 min"}]}}, "soak"),
        ({"rollout": {"waves": [{"clusterSelector": {}}] * 101}}, "at most 100"),
        ({"rollout": {"maxInFlight": 0}}, "maxInFlight"),
        ({"rollout": {"historyLimit": 51}}, "historyLimit"),
        ({"template": {"spec": {"replicas": "3"}}}, "replicas"),
        ({"template": {"spec": {"replicas": -1}}}, "replicas"),
    ]
    crd = federated_crd(type_config_for(DEPLOYMENTS))
    for spec, blamed in cases:
        check(fleet, federated("Deployment", SYSTEM, "sample") | {"spec": spec}, blamed)
        assert admits(crd, spec) == (blamed is None), spec


def test_free_form_fields_are_kept_whole(fleet):
    anything = {"a": [1, None, {"b": {}}], "metadata": {"annotations": {"c": "d"}}}
    override = {"clusterName": "a", "merge": anything}
    override["clusterOverrides"] = [{"path": "/a", "value": anything}]
    body = federated("ConfigMap", SYSTEM, "sample", anything, overrides=[override])
    assert stored(fleet, body)["spec"] == body["spec"]


def test_clusters(fleet):
    for spec, blamed in [
        ({"apiEndpoint": "localhost"}, None),
        ({"apiEndpoint": "127.0.0.1:65535"}, None),
        ({"apiEndpoint": "https://[::1]:6443/k8s/clusters/c-1"}, None),
        ({"apiEndpoint": ""}, "apiEndpoint"),
        ({"apiEndpoint": "ftp://localhost"}, "apiEndpoint"),
        ({"apiEndpoint": "localhost:65536"}, "apiEndpoint"),
        ({"proxyURL": ""}, None),
        ({"proxyURL": "socks5://127.0.0.1:1"}, None),
        ({"proxyURL": "ftp://127.0.0.1"}, "proxyURL"),
        ({"secretRef": {"name": "A_b"}}, "secretRef"),
        ({"caBundle": "not base64!"}, "caBundle"),
        ({"disabledTLSValidations": ["SubjectName", "ValidityPeriod"]}, None),
        ({"disabledTLSValidations": ["*"]}, None),
        ({"disabledTLSValidations": ["*", "SubjectName"]}, "must stand alone"),
        ({"disabledTLSValidations": ["Expiry"]}, "disabledTLSValidations"),
    ]:
        usual = {"apiEndpoint": "https://127.0.0.1", "secretRef": {"name": "a.b-c"}}
        check(fleet, core("KubeFedCluster", usual | spec), blamed)


def test_type_configs(fleet):
    for name, field, edit, blamed in [
        ("zones.a.io", "targetType", {}, None),
        ("zones", "targetType", {"group": ""}, None),
        ("zones", "targetType", {}, "the name must be"),
        ("zones.a.io", "targetType", {"version": "V1"}, "version"),
        ("zones.a.io", "targetType", {"scope": "Global"}, "scope"),
        ("zones.a.io", "federatedType", {"group": "types"}, "must contain a dot"),
    ]:
        spec = type_config_for(ResourceType("a.io", "v1", "zones", "Zone")).manifest()["spec"]
        spec[field] |= edit
        check(fleet, core("FederatedTypeConfig", spec, name), blamed)


def test_settings(fleet):
    def gates(*names):
        return {"featureGates": [{"name": name, "configuration": "Enabled"} for name in names]}

    for spec, blamed in [
        (gates("FederatedIngress", "CrossClusterServiceDiscovery", "PushReconciler"), None),
        (gates("PushReconciler", "PushReconciler"), "Duplicate"),
        (gates("PushReconcile"), "Unsupported"),
        ({"clusterHealthCheck": {"period": "1h0m0.5s"}}, None),
        ({"clusterHealthCheck": {"period": "10"}}, "period"),
        ({"clusterHealthCheck": {"timeout": "0s"}}, "above zero"),
        ({"clusterHealthCheck": {"failureThreshold": 0}}, "failureThreshold"),
        ({"leaderElect": {"leaseDuration": "10s"}}, "above renewDeadline"),
        ({"leaderElect": {"renewDeadline": "6s"}}, "1.2 times"),
        ({"leaderElect": {"renewDeadline": "6001ms"}}, None),
        ({"syncController": {"adoptResources": "No"}}, "adoptResources"),
        ({"deletionBudget": {"indirectRemovals": -1}}, "indirectRemovals"),
    ]:
        check(fleet, core("KubeFedConfig", spec), blamed)

    with pytest.raises(ApiError, match="scope cannot be changed"):
        fleet.host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": {"scope": "Namespaced"}})


def test_settings_get_their_defaults(fleet):
    spec = stored(fleet, core("KubeFedConfig", {"clusterHealthCheck": {"period": "1s"}}))["spec"]
    assert spec["clusterHealthCheck"] == {
        "period": "1s",
        "timeout": "3s",
        "failureThreshold": 3,
        "successThreshold": 1,
    }
    assert (spec["scope"], spec["leaderElect"]["leaseDuration"]) == ("Cluster", "15s")
    assert spec["syncController"]["adoptResources"] == "Enabled"


def test_kubectl_scales_and_lists(fleet, namespace):
    pods = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "web"}]},
    }
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": pods}
    web = fleet.host.create(federated("Deployment", namespace, "web", {"spec": spec}))

    fleet.host.kubectl("-n", namespace, "scale", "fdeploy", "web", "--replicas=2")
    eventually(lambda: fleet.member1.get("Deployment", namespace, "web")["spec"]["replicas"], 2)
    fleet.propagated(web)

    listing = " ".join(fleet.host.kubectl("-n", namespace, "get", "federated").stdout.split())
    assert (
        "NAME REPLICAS PROPAGATED READY REASON AGE federateddeployment.types.kubefed.io/web 2 True"
        in listing
    )
    assert f"federatednamespace.types.kubefed.io/{namespace} True" in listing
