"""In each function, a copy is created, changed by the member's own controllers, and edited.

test_lifecycles.py runs them, and then shows that all of these copies are at rest.
"""

import json
from base64 import b64decode, b64encode

import trustme

from tests.e2e.coexistence.mesh import OPT_IN
from tests.e2e.coexistence.templates import (
    definition,
    job,
    pod,
    pod_of,
    set_containers,
    workload,
)
from tests.e2e.harness import dead_endpoint, eventually

LIFECYCLES = {}
CA_BUNDLE = b64encode(trustme.CA().cert_pem.bytes()).decode()
ONE_GIGABYTE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
UNBOUND = ONE_GIGABYTE | {"storageClassName": "none"}
READ_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}


def lifecycle(function):
    LIFECYCLES[function.__name__] = function


@lifecycle
def service_keeps_its_addresses(member_ns):
    ports = [{"name": "a", "port": 53, "nodePort": None}, {"name": "b", "port": 53}]
    ports[1] |= {"protocol": "UDP", "nodePort": 0}
    spec = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "clusterIP": ""}
    app = member_ns.federate("Service", {"spec": spec | {"ports": ports, "selector": {"app": "a"}}})
    balancer = {"ingress": [{"hostname": "lb.example.com"}]}
    member_ns.member.update_status(app.copy, {"loadBalancer": balancer})
    before = app.copy["spec"]
    assert before["clusterIP"] and all(port["nodePort"] for port in before["ports"])

    after = app.edit({"spec": {"selector": {"app": "b"}}})
    assert after["spec"] == before | {"selector": {"app": "b"}}
    assert after["status"]["loadBalancer"] == balancer

    after = app.edit({"spec": {"type": None, "externalTrafficPolicy": None}})["spec"]
    assert (after["type"], after["clusterIP"]) == ("ClusterIP", before["clusterIP"])


@lifecycle
def headless_service_stays_headless(member_ns):
    app = member_ns.federate("Service", {"spec": {"clusterIP": "None"}})
    assert app.edit({"spec": {"ports": [{"port": 80}]}})["spec"]["clusterIPs"] == ["None"]


@lifecycle
def claim_and_volume_stay_bound(member_ns):
    disk = {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    volume = member_ns.federate(
        "PersistentVolume", {"spec": disk | {"accessModes": ["ReadWriteOnce"]}}
    )
    claim = member_ns.federate("PersistentVolumeClaim", {"spec": ONE_GIGABYTE | {"volumeName": ""}})
    eventually(lambda: claim.copy["status"]["phase"], "Bound")

    after = claim.edit({"metadata": {"labels": {"backup": "daily"}}})
    assert after["spec"]["volumeName"] == member_ns.name
    assert after["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] == "yes"
    assert after["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]
    bound_to = volume.edit({"spec": {"mountOptions": ["ro"]}})["spec"]["claimRef"]
    assert bound_to["uid"] == after["metadata"]["uid"]


@lifecycle
def service_account_keeps_the_secrets_it_gains(member_ns):
    app = member_ns.federate("ServiceAccount", {"secrets": [], "imagePullSecrets": []})
    member_ns.member.patch(app.copy, {"secrets": [{"name": "token"}]}, manager="kubectl-patch")
    member_ns.member.patch(app.copy, {"imagePullSecrets": [{"name": "pull"}]}, manager="registry")

    after = app.edit({"automountServiceAccountToken": False, "secrets": [{"name": "ours"}]})
    assert {secret["name"] for secret in after["secrets"]} == {"token", "ours"}
    assert after["imagePullSecrets"] == [{"name": "pull"}]


@lifecycle
def token_secret_is_filled_in(member_ns):
    annotations = {"kubernetes.io/service-account.name": "default"}
    template = {"type": "kubernetes.io/service-account-token", "data": {}}
    app = member_ns.federate("Secret", template | {"metadata": {"annotations": annotations}})
    token = eventually(lambda: app.copy["data"]["token"])
    assert app.edit({"data": None})["data"]["token"] == token


@lifecycle
def stateful_set_changes_image_and_strategy(member_ns):
    claims = [{"metadata": {"name": "d", "creationTimestamp": None}, "spec": UNBOUND}]
    app = member_ns.federate("StatefulSet", workload(member_ns.name, volumeClaimTemplates=claims))
    eventually(lambda: app.copy["status"]["replicas"], 1)

    assert pod_of(app.edit(set_containers(image="app:2")))["containers"][0]["image"] == "app:2"
    after = app.edit({"spec": {"updateStrategy": {"type": "OnDelete"}}})
    assert after["spec"]["updateStrategy"] == {"type": "OnDelete"}


@lifecycle
def deployment_drops_what_the_server_derived(member_ns):
    template = workload(
        member_ns.name, pod(member_ns.name, serviceAccountName="default"), replicas=0
    )
    app = member_ns.federate("Deployment", template)
    eventually(lambda: app.copy["metadata"]["annotations"]["deployment.kubernetes.io/revision"])
    member_ns.member.kubectl(
        "rollout", "restart", f"deployment/{member_ns.name}", "-n", member_ns.namespace
    )

    without_account = {"spec": {"serviceAccountName": None}}
    after = app.edit({"spec": {"strategy": {"type": "Recreate"}, "template": without_account}})
    assert after["spec"]["strategy"] == {"type": "Recreate"}
    assert "serviceAccountName" not in pod_of(after)
    assert [*after["spec"]["template"]["metadata"]["annotations"]] == [
        "kubectl.kubernetes.io/restartedAt"
    ]


@lifecycle
def job_keeps_its_generated_selector(member_ns):
    app = member_ns.federate("Job", job(member_ns.name))
    eventually(lambda: app.copy["status"]["active"], 1)
    selector = app.copy["spec"]["selector"]
    after = app.edit({"spec": {"activeDeadlineSeconds": 3600}})
    assert (after["spec"]["selector"], after["spec"]["activeDeadlineSeconds"]) == (selector, 3600)


def _finish_job(member_ns):
    """There is no kubelet, so this stands in for one."""
    selector = f"app={member_ns.name}"
    [running] = eventually(
        lambda: member_ns.member.list("Pod", member_ns.namespace, labelSelector=selector)
    )
    member_ns.member.update_status(running, {"phase": "Succeeded"})


@lifecycle
def job_removed_by_its_ttl_runs_once(member_ns):
    app = member_ns.federate("Job", job(member_ns.name, ttlSecondsAfterFinished=0))
    _finish_job(member_ns)
    eventually(lambda: app.copy, None)
    assert app.edit({"metadata": {"labels": {"edited": "yes"}}}) is None


@lifecycle
def job_runs_again_if_unfinished_or_changed(member_ns):
    app = member_ns.federate("Job", job(member_ns.name, ttlSecondsAfterFinished=0))
    first = app.copy["metadata"]["uid"]
    member_ns.member.delete(app.copy, propagationPolicy="Foreground")
    eventually(lambda: app.copy["metadata"]["uid"] != first and app.copy["status"]["active"])

    _finish_job(member_ns)
    eventually(lambda: app.copy, None)
    assert pod_of(app.edit(set_containers(image="app:2")))["containers"][0]["image"] == "app:2"


def _autoscale(member_ns, app, least):
    """Even without metrics, the autoscaler brings a workload up to its minimum."""
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": app.name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 9}
    scaler = member_ns.federate("HorizontalPodAutoscaler", {"spec": spec}, name=app.name)
    eventually(lambda: app.copy["spec"]["replicas"], least)
    return scaler


def _idle_deployment(name, **spec):
    return workload(name, paused=True, **spec)


@lifecycle
def autoscaled_deployment_keeps_its_count(member_ns):
    for name, spec, options in [
        ("retained", {"replicas": 2}, {"retainReplicas": True}),
        ("uncounted", {}, {}),
    ]:
        app = member_ns.federate("Deployment", _idle_deployment(name, **spec), name=name, **options)
        scaler = _autoscale(member_ns, app, 3)
        assert app.edit(set_containers(image="app:2"))["spec"]["replicas"] == 3
        assert scaler.edit({"spec": {"maxReplicas": 5}})["spec"]["maxReplicas"] == 5


@lifecycle
def unscaled_deployment_keeps_its_count(member_ns):
    retained = member_ns.federate(
        "Deployment", _idle_deployment("a", replicas=4), retainReplicas=True
    )
    assert retained.edit({"spec": {"replicas": 7, "minReadySeconds": 1}})["spec"]["replicas"] == 4
    assert retained.edit({}, retainReplicas=False)["spec"]["replicas"] == 7
    member_ns.fleet.host.kubectl(
        "scale", "fdeploy", member_ns.name, "-n", member_ns.namespace, "--replicas=5"
    )
    eventually(lambda: retained.copy["spec"]["replicas"], 5)
    assert retained.edit({"spec": {"replicas": None}})["spec"]["replicas"] == 5


@lifecycle
def adopted_deployment_keeps_its_count(member_ns):
    for name, spec, options in [
        ("adopted-retained", {"replicas": 2}, {"retainReplicas": True}),
        ("adopted-uncounted", {}, {}),
    ]:
        member_ns.create("apps/v1", "Deployment", _idle_deployment(name, replicas=5), name)
        app = member_ns.federate("Deployment", _idle_deployment(name, **spec), name=name, **options)
        assert app.edit(set_containers(image="app:2"))["spec"]["replicas"] == 5
        _autoscale(member_ns, app, 6)
        assert app.edit(set_containers(image="app:3"))["spec"]["replicas"] == 6


@lifecycle
def quota_sees_its_usage_move(member_ns):
    app = member_ns.federate("ResourceQuota", {"spec": {"hard": {"count/podtemplates": 1000}}})
    eventually(lambda: app.copy["status"]["used"], {"count/podtemplates": "0"})
    member_ns.create("v1", "PodTemplate", {"template": pod("a")})
    eventually(lambda: app.copy["status"]["used"], {"count/podtemplates": "1"})
    app.edit({"spec": {"hard": {"count/podtemplates": "2000"}}})
    eventually(lambda: app.copy["status"]["hard"], {"count/podtemplates": "2k"})


@lifecycle
def cluster_role_aggregates(member_ns):
    rule = {"clusterRoleSelectors": [{"matchLabels": {"part-of": member_ns.name}}]}
    app = member_ns.federate("ClusterRole", {"aggregationRule": rule, "rules": []})
    part = {"metadata": {"labels": {"part-of": member_ns.name}}, "rules": [READ_PODS]}
    member_ns.federate("ClusterRole", part, name="part")
    eventually(lambda: app.copy["rules"], [READ_PODS])
    assert app.edit({"metadata": {"labels": {"a": "b"}}})["rules"] == [READ_PODS]


def _webhook(name, **fields):
    """It has no rules, so it is never called."""
    config = {"url": dead_endpoint(), "caBundle": "Cg=="}
    reviews = {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    return {"name": f"{name}.example.com", "clientConfig": config, **reviews, **fields}


@lifecycle
def webhooks_keep_their_injected_bundle(member_ns):
    for kind, injector in [
        ("ValidatingWebhookConfiguration", "cainjector"),
        ("MutatingWebhookConfiguration", "kubectl-patch"),
    ]:
        app = member_ns.federate(kind, {"webhooks": [_webhook("a"), _webhook("b")]})
        paths = [f"/webhooks/{index}/clientConfig/caBundle" for index in (0, 1)]
        injection = [{"op": "add", "path": path, "value": CA_BUNDLE} for path in paths]
        member_ns.member.patch(app.copy, injection, manager=injector)

        [left] = app.edit({"webhooks": [_webhook("b", timeoutSeconds=3)]})["webhooks"]
        assert (left["timeoutSeconds"], left["clientConfig"]["caBundle"]) == (3, CA_BUNDLE)


@lifecycle
def crd_keeps_its_conversion_bundle(member_ns):
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": _webhook("a")["clientConfig"]}
    crd = definition("Dial", "example.com", conversion={"strategy": "Webhook", "webhook": webhook})
    app = member_ns.federate(crd["kind"], crd, name=crd["metadata"]["name"])
    injection = {"conversion": {"webhook": {"clientConfig": {"caBundle": CA_BUNDLE}}}}
    member_ns.member.patch(app.copy, {"spec": injection}, manager="cainjector")

    after = app.edit({"spec": {"names": {"shortNames": ["dl"]}}})["spec"]
    assert after["conversion"]["webhook"]["clientConfig"]["caBundle"] == CA_BUNDLE


@lifecycle
def webhook_adds_a_sidecar_and_rewrites_our_image(member_ns):
    def images(copy):
        return {c["name"]: c["image"] for c in pod_of(copy)["containers"]}

    app = member_ns.federate(
        "Deployment", workload("a", replicas=0) | {"metadata": {"labels": OPT_IN}}
    )
    assert images(app.copy) == {"sidecar": "mirror/s", "app": "mirror/app:1"}
    after = app.edit(set_containers(image="app:2"))
    assert images(after) == {"sidecar": "mirror/s", "app": "mirror/app:2"}
    assert after["metadata"]["annotations"]["injected"] == "yes"


@lifecycle
def webhook_strips_a_field_of_a_custom_resource(member_ns):
    template = {"metadata": {"labels": OPT_IN}, "spec": {"forbidden": True, "size": 1}}
    app = member_ns.federate("Widget", template)
    assert app.edit({"spec": {"size": 2}})["spec"] == {"size": 2}


@lifecycle
def custom_resource_is_repaired_and_keeps_its_operators_fields(member_ns):
    app = member_ns.federate("Widget", {"spec": {"tls": {"on": False}, "nothing": None}})
    for drift in {"on": True}, {"on": None}:
        member_ns.member.patch(app.copy, {"spec": {"tls": drift, "port": 1}}, manager="operator")
        eventually(lambda: app.copy["spec"], {"tls": {"on": False}, "port": 1})
    assert app.edit({"spec": {"tls": None, "size": 2}})["spec"] == {"size": 2, "port": 1}


@lifecycle
def secret_with_string_data(member_ns):
    def values(copy):
        return {key: b64decode(value).decode() for key, value in copy["data"].items()}

    template = {"data": {"a": "b2xk", "unset": None}, "stringData": {"a": "né", "b": "x"}}
    app = member_ns.federate("Secret", template)
    assert values(app.copy) == {"a": "né", "b": "x", "unset": ""}
    assert values(app.edit({"stringData": {"b": None}})) == {"a": "né", "unset": ""}


@lifecycle
def deployment_as_a_chart_renders_it(member_ns):
    env = [("A", "1"), ("B", "$(A)"), ("A", "$(A)2")]
    container = {
        "env": [{"name": name, "value": value} for name, value in env],
        "ports": [{"name": name, "containerPort": 80} for name in ("http", "metrics", "health")],
        "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}, "limits": {}},
        "securityContext": {},
        "args": None,
        "volumeMounts": [],
    }
    aliases = [{"ip": "127.0.0.1", "hostnames": [name]} for name in "ab"]
    blanks = {"nodeSelector": {}, "tolerations": [], "affinity": None, "hostNetwork": False}
    template = pod("a", container, imagePullSecrets=[{"name": None}], hostAliases=aliases, **blanks)
    template["metadata"] |= {"annotations": None, "creationTimestamp": None}
    exported = {"creationTimestamp": "2020-01-01T00:00:00Z", "uid": "x", "resourceVersion": "9"}
    export = {"metadata": exported | {"labels": None}, "status": {"replicas": 9}}
    app = member_ns.federate(
        "Deployment", workload("a", template, replicas=0, strategy={}) | export
    )

    before = pod_of(app.copy)
    [stored] = before["containers"]
    assert stored["env"] == [{"name": "B", "value": "1"}, {"name": "A", "value": "12"}]
    assert stored["ports"] == [port | {"protocol": "TCP"} for port in container["ports"]]
    assert stored["resources"] == {"requests": {"cpu": "500m", "memory": "1Gi"}}
    assert before["hostAliases"] == [{"ip": "127.0.0.1", "hostnames": ["a", "b"]}]
    assert pod_of(app.edit({"spec": {"minReadySeconds": 1}})) == before


@lifecycle
def longest_name_and_largest_size(member_ns):
    data = {"big": "<" * 40_000 + "x" * 1_000_000}
    app = member_ns.federate("ConfigMap", {"data": {"big": "<"}}, name="n" * 253)
    assert app.edit({"data": data})["data"] == data


@lifecycle
def any_unicode(member_ns):
    characters = [*range(0x300), 0x2028, 0x2029, 0xD7FF, 0xE000, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF]
    text = "".join(map(chr, [*characters, 0x1F600, 0x10FFFF]))
    template = {"metadata": {"annotations": {"a": text}}, "data": {"a": text, "b": "no", "c": "~"}}
    app = member_ns.federate("ConfigMap", template)
    after = app.edit({"data": {"d": json.dumps(text)}})
    assert after["data"] == template["data"] | {"d": json.dumps(text)}
    assert after["metadata"]["annotations"]["a"] == text


_SELECTOR = {"matchLabels": {"app": "none"}}
_BACKEND = {"service": {"name": "web", "port": {"number": 80}}}
_ROLE = {"kind": "ClusterRole", "name": "view"}

# Kinds that the member only defaults, or gives a status: a template, and a field to edit.
_PLAIN = {
    "CronJob": (
        {"spec": {"schedule": "0 0 1 1 *", "jobTemplate": job("cron") | {"metadata": {}}}},
        ("spec", "suspend", True),
    ),
    "DaemonSet": (workload("daemon"), ("spec", "minReadySeconds", 1)),
    "ReplicaSet": (workload("replicas", replicas=1), ("spec", "replicas", 0)),
    "Pod": (pod("bare"), ("spec", "activeDeadlineSeconds", 3600)),
    "PodDisruptionBudget": (
        {"spec": {"selector": _SELECTOR, "minAvailable": 1}},
        ("spec", "minAvailable", "50%"),
    ),
    "NetworkPolicy": (
        {"spec": {"podSelector": {"matchLabels": {}}, "ingress": []}},
        ("spec", "ingress", [{}]),
    ),
    "Ingress": ({"spec": {"defaultBackend": _BACKEND}}, ("spec", "ingressClassName", "other")),
    "Role": ({"rules": []}, ("rules", [READ_PODS])),
    "RoleBinding": (
        {"roleRef": _ROLE, "subjects": [{"kind": "User", "name": "ann"}]},
        ("subjects", [{"kind": "ServiceAccount", "name": "default"}]),
    ),
    "StorageClass": ({"provisioner": "example.com/disk"}, ("allowVolumeExpansion", True)),
    "PriorityClass": ({"value": 10, "globalDefault": False}, ("description", "batch")),
    "LimitRange": (
        {"spec": {"limits": [{"type": "Container", "max": {"cpu": 4.0}}]}},
        ("spec", "limits", [{"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}}]),
    ),
    "Endpoints": ({"subsets": []}, ("metadata", "labels", "external", "yes")),
}


def _plain_story(kind, template, edit):
    *path, value = edit

    def tell(member_ns):
        patch = value
        for name in reversed(path):
            patch = {name: patch}
        found = member_ns.federate(kind, template).edit(patch)
        for name in path:
            found = found[name]
        assert found == value

    return tell


LIFECYCLES |= {kind.lower(): _plain_story(kind, *case) for kind, case in _PLAIN.items()}
