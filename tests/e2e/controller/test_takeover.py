"""Taking over a host on which KubeFed has run. Its state is staged; KubeFed itself is not here."""

import json
from datetime import UTC, datetime

from federation.api.typeconfig import type_config_for
from federation.objects import CONFIG_MAPS, NAMESPACES, ResourceType
from tests.e2e.harness import CLI, SYSTEM, ApiError, eventually, federated

CRD = "CustomResourceDefinition"
TYPE_CONFIG = "FederatedTypeConfig"
MANAGER = "controller-manager"
DEPLOYMENTS = ResourceType("apps", "v1", "deployments", "Deployment")
QUOTAS = ResourceType("", "v1", "resourcequotas", "ResourceQuota")
SETTINGS = {
    "scope": "Cluster",
    "controllerDuration": {"unavailableDelay": "1m0s"},
    "featureGates": [{"name": "FederatedIngress", "configuration": "Enabled"}],
}
WORKLOAD = {
    "replicas": 0,
    "selector": {"matchLabels": {"app": "web"}},
    "template": {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "web"}]},
    },
}


def manifest(api_version, kind, namespace, name, metadata=None, **fields):
    metadata = {"name": name, "namespace": namespace} | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def unchecked_crd(kind, group, version="v1beta1", status=True, **names):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural, **names},
        "versions": [served | {"subresources": {"status": {}} if status else {}}],
    }
    return manifest("apiextensions.k8s.io/v1", CRD, None, f"{plural}.{group}", spec=spec)


def stage_api(fleet):
    """With one custom type, and with Secrets disabled."""
    host = fleet.host
    for kind in ("KubeFedCluster", TYPE_CONFIG, "KubeFedConfig"):
        host.create(unchecked_crd(kind, "core.kubefed.io", status=kind != "KubeFedConfig"))
    host.create(unchecked_crd("PropagatedVersion", "core.kubefed.io", "v1alpha1"))
    for kind in ("Namespace", "ConfigMap", "Deployment", "Secret"):
        host.create(unchecked_crd(f"Federated{kind}", "types.kubefed.io"))
    host.create(unchecked_crd("FederatedResourceQuota", "types.example.com", shortNames=["fquota"]))
    host.create(manifest("v1", "Namespace", None, SYSTEM))
    host.apply(
        manifest("core.kubefed.io/v1beta1", "KubeFedConfig", SYSTEM, "kubefed", spec=SETTINGS)
    )
    configs = [type_config_for(target) for target in (NAMESPACES, CONFIG_MAPS, DEPLOYMENTS)]
    for config in [*configs, type_config_for(QUOTAS, SYSTEM, "types.example.com")]:
        body = config.manifest()
        body["metadata"]["finalizers"] = ["core.kubefed.io/federated-type-config"]
        host.apply(body)
    fleet.join("member1")


def stage_resource(fleet, kind, name, template, api_version="v1", group="types.kubefed.io"):
    """Returns a federated resource and its copy."""
    body = federated(kind, "shop", name, template, clusters=["member1"])
    body["apiVersion"] = f"{group}/v1beta1"
    body["metadata"]["finalizers"] = ["kubefed.io/sync-controller"]
    status = {
        "observedGeneration": 1,
        "clusters": [{"name": "member1"}],
        "conditions": [{"type": "Propagation", "status": "True"}],
    }
    resource = fleet.host.update_status(fleet.host.apply(body), status, manager=MANAGER)
    marked = {"labels": {"kubefed.io/managed": "true"}}
    copy = manifest(
        api_version, kind, None if kind == "Namespace" else "shop", name, marked, **template
    )
    return resource, fleet.member1.create(copy, manager=MANAGER)


def labels(obj):
    return obj["metadata"]["labels"]


def lock(holder):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    claim = {"holderIdentity": holder, "leaseDurationSeconds": 600, "renewTime": now}
    annotations = {"control-plane.alpha.kubernetes.io/leader": json.dumps(claim)}
    name = "kubefed-controller-manager"
    return manifest("v1", "ConfigMap", SYSTEM, name, {"annotations": annotations})


def check_refusals(fleet):
    """Follows the advice that it is given."""
    host = fleet.host
    name = "kubefed-controller-manager"
    controller = host.create(
        manifest("apps/v1", "Deployment", SYSTEM, name, spec=WORKLOAD | {"replicas": 1})
    )
    webhook = {
        "name": "kubefedclusters.core.kubefed.io",
        "clientConfig": {"url": "https://127.0.0.1:1"},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = "ValidatingWebhookConfiguration"
    host.create(manifest("admissionregistration.k8s.io/v1", kind, None, "v", webhooks=[webhook]))
    host.apply(lock("kubefed-pod_1"))
    audit = host.audit()

    refused = fleet.cli("install", check=False)
    commands = [line.split()[1:] for line in refused.stderr.splitlines() if "  kubectl" in line]
    assert (refused.returncode, len(commands)) == (1, 2)
    for command in commands:
        host.kubectl(*command)
    eventually(lambda: host.get(controller)["status"].get("replicas"), None)

    for command in ("install", "uninstall"):
        assert "kubefed-pod_1" in fleet.cli(command, check=False).stderr
    assert audit.writes(CLI) == []
    host.apply(lock("federation-controller/earlier"))


def test_takeover(private_fleet):
    fleet = private_fleet(members=1, bare=True, controllers=["deployment"])
    host, member = fleet.host, fleet.member1
    stage_api(fleet)
    host.create(manifest("v1", "Namespace", None, "shop"))
    kept = [
        stage_resource(fleet, "Namespace", "shop", {}),
        stage_resource(fleet, "Deployment", "web", {"spec": WORKLOAD}, "apps/v1"),
        stage_resource(fleet, "ResourceQuota", "limits", {}, group="types.example.com"),
    ]
    doomed, doomed_copy = stage_resource(fleet, "ConfigMap", "doomed", {"data": {"k": "v"}})
    nonsense = {"matchExpressions": [{"key": "a", "operator": "Equals"}]}
    malformed = host.apply(federated("ConfigMap", "shop", "malformed", selector=nonsense))
    (replica_set,) = eventually(lambda: member.list("ReplicaSet", "shop"))
    host.patch(kept[1][0], {"spec": {"template": {"metadata": {"annotations": {"a": "b"}}}}})
    check_refusals(fleet)
    host.delete(doomed)
    host.delete(TYPE_CONFIG, SYSTEM, "configmaps")  # As `helm uninstall` would.

    installed = fleet.cli("install")

    assert host.get(TYPE_CONFIG, SYSTEM, "secrets") is None
    assert "deletionTimestamp" not in host.get(TYPE_CONFIG, SYSTEM, "configmaps")["metadata"]
    custom = host.get(CRD, "federatedresourcequotas.types.example.com")["spec"]["names"]
    assert (custom["shortNames"], custom["categories"]) == (["fquota"], ["federated"])
    assert (
        host.get("KubeFedConfig", SYSTEM, "kubefed")["spec"]["featureGates"]
        == SETTINGS["featureGates"]
    )
    assert "shop/malformed" in installed.stderr
    assert "now reach the copies: shop/web;" in installed.stderr

    fleet.controller.start()
    for resource, before in kept:
        eventually(lambda copy=before: "federation.k8s.io/managed" in labels(member.get(copy)))
        assert fleet.propagated(resource)["metadata"]["uid"] == resource["metadata"]["uid"]
        after = member.get(before)
        assert (after["metadata"]["uid"], after["spec"]) == (
            before["metadata"]["uid"],
            before["spec"],
        )
        assert labels(after)["kubefed.io/managed"] == "true"
    (still,) = member.list("ReplicaSet", "shop")
    assert (still["metadata"]["uid"], still["spec"]) == (
        replica_set["metadata"]["uid"],
        replica_set["spec"],
    )
    eventually(lambda: host.get(doomed), None)
    assert member.get(doomed_copy) is None

    eventually(lambda: host.get(malformed)["metadata"]["finalizers"])
    host.delete(malformed, wait=True)
    assert "warning" not in fleet.cli("install").stderr
    assert host.get(TYPE_CONFIG, SYSTEM, "secrets") is None
    eventually(lambda: refuses(host, federated("ConfigMap", "shop", "new", selector=nonsense)))


def refuses(host, body):
    try:
        host.request("POST", host.path(body).rpartition("/")[0], body, dryRun="All")
    except ApiError as error:
        return error.code == 422
    return False
