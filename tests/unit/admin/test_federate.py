"""From ordinary objects to federated resources, with no cluster at hand."""

import json

import msgspec
import pytest
from typer.testing import CliRunner

from federation.admin.manifests import to_yaml
from federation.admin.manifests.parser import Parser
from federation.cli import output
from federation.cli.app import build
from federation.errors import UserError
from federation.plan.wrap.policy import parse_selector

RBAC = "rbac.authorization.k8s.io/v1"
EVERYWHERE = {"clusterSelector": {}}


def obj(kind, name="a", api="v1", meta=None, **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, **(meta or {})}, **fields}


def exported(kind, name="a", api="v1", meta=None, **fields):
    return obj(kind, name, api, {"uid": "1", "resourceVersion": "2", **(meta or {})}, **fields)


def hook(value, key="helm.sh/hook"):
    return obj("Job", api="batch/v1", meta={"annotations": {key: value}})


def crd(kind, group="example.com", scope="Namespaced"):
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    versions = [{"name": "v1beta1"}, {"name": "v1", "storage": True}]
    spec = {"group": group, "names": names, "scope": scope, "versions": versions}
    name = f"{names['plural']}.{group}"
    return obj("CustomResourceDefinition", name, "apiextensions.k8s.io/v1", spec=spec)


class Printed(list):
    notes = ""

    def only(self, kind):
        (found,) = (body for body in self if body["kind"] == kind)
        return found

    def names(self, kind):
        return [body["metadata"]["name"] for body in self if body["kind"] == kind]


@pytest.fixture
def federate(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    output.console.cache_clear()

    def run(bodies, *flags, policy=None):
        if policy is not None:
            (tmp_path / "policy.yaml").write_text(json.dumps(policy))
            flags += "--policy", str(tmp_path / "policy.yaml")
        result = CliRunner().invoke(build(), ["federate", "-f", "-", *flags], to_yaml(bodies))
        if result.exception:
            assert result.stdout == ""
            raise result.exception
        printed = Printed(body for _, body in Parser().documents(result.stdout))
        printed.notes = result.stderr
        return printed

    return run


def test_an_object_is_wrapped_for_every_member(federate):
    meta = {
        "namespace": "shop",
        "labels": {"app": "a", "federation.k8s.io/managed": "true", "kubefed.io/managed": "true"},
        "annotations": {
            "team": "b",
            "federation.k8s.io/stamp": "{}",
            "federation.k8s.io/protected": "true",
            "kubectl.kubernetes.io/last-applied-configuration": "{}",
            "meta.helm.sh/release-name": "a",
            "argocd.argoproj.io/tracking-id": "a",
        },
        "finalizers": ["example.com/f"],
    }
    assert federate([exported("ConfigMap", meta=meta, data={"k": "on"}, status={"a": 1})]) == [
        {
            "apiVersion": "types.kubefed.io/v1beta1",
            "kind": "FederatedConfigMap",
            "metadata": {
                "name": "a",
                "namespace": "shop",
                "labels": {"app": "a"},
                "annotations": {"federation.k8s.io/protected": "true"},
            },
            "spec": {
                "template": {
                    "metadata": {"labels": {"app": "a"}, "annotations": {"team": "b"}},
                    "data": {"k": "on"},
                },
                "placement": EVERYWHERE,
            },
        }
    ]


ADDRESSES = {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"], "ipFamilies": ["IPv4"]}
NODE_PORT = {"ports": [{"port": 80, "nodePort": 30080}]}
JOB = {
    "selector": {"a": "1"},
    "template": {"metadata": {"labels": {"controller-uid": "1", "a": "b"}}},
}
MANUAL_JOB = JOB | {"manualSelector": True}


@pytest.mark.parametrize(
    ("body", "spec"),
    [
        (exported("Service", spec=ADDRESSES | NODE_PORT), {"ports": [{"port": 80}]}),
        (obj("Service", spec=ADDRESSES | NODE_PORT), {"ports": [{"port": 80}]}),
        (obj("Service", spec=NODE_PORT), NODE_PORT),
        (
            exported("Service", spec={"clusterIP": "None", "clusterIPs": ["None"]}),
            {"clusterIP": "None"},
        ),
        (obj("Service", api="serving.knative.dev/v1", spec=ADDRESSES), ADDRESSES),
        (exported("PersistentVolumeClaim", spec={"volumeName": "pv"}), None),
        (obj("PersistentVolumeClaim", spec={"volumeName": "pv"}), {"volumeName": "pv"}),
        (exported("Namespace", spec={"finalizers": ["kubernetes"]}), None),
        (
            exported("Job", api="batch/v1", spec=JOB),
            {"template": {"metadata": {"labels": {"a": "b"}}}},
        ),
        (exported("Job", api="batch/v1", spec=MANUAL_JOB), MANUAL_JOB),
        (obj("Service", spec={"ports": 3}), {"ports": 3}),
    ],
)
def test_what_a_cluster_allocated_goes_and_what_a_person_chose_stays(federate, body, spec):
    (wrapped,) = federate([body])
    assert wrapped["spec"]["template"].get("spec") == spec


TOKEN = "kubernetes.io/service-account-token"


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (exported("Pod", meta={"ownerReferences": [{"name": "o"}]}), False),
        (exported("Secret", type=TOKEN, data={"token": "eA=="}), False),
        (obj("Secret", type=TOKEN), True),
        (exported("Secret", type="helm.sh/release.v1"), False),
        (exported("ConfigMap", "kube-root-ca.crt"), False),
        (exported("ServiceAccount", "default", secrets=[{"name": "t"}]), False),
        (exported("ServiceAccount", "default", imagePullSecrets=[{"name": "r"}]), True),
        (exported("Endpoints"), False),
        (obj("Endpoints"), True),
        (exported("Job", api="batch/v1", status={"completionTime": "2020-01-01T00:00:00Z"}), False),
        (hook("test"), False),
        (hook("test-success"), False),
        (hook("pre-delete, post-rollback"), False),
        (hook("PostDelete", "argocd.argoproj.io/hook"), False),
        (hook("post-install,pre-delete"), True),
        (hook("PreSync", "argocd.argoproj.io/hook"), True),
    ],
)
def test_what_is_left_out_is_named(federate, body, kept):
    printed = federate([body], "--all-clusters")
    assert len(printed) == kept
    assert (f"left out {body['kind']}/" in printed.notes) != kept


def test_helms_directions_carry_over(federate):
    (job,) = federate([hook("pre-upgrade")], "--no-adopt")
    assert job["metadata"]["annotations"] == {
        "federation.k8s.io/adopt": "false",
        "federation.k8s.io/recreate": "true",
    }


ARGO, FLUX = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
HELM, ORPHAN = "helm.sh/resource-policy", {"kubefed.io/orphan": "true"}


@pytest.mark.parametrize(
    ("field", "marks", "expected"),
    [
        ("annotations", {ARGO: "Prune=false,Delete=false"}, {ARGO: "Prune=false,Delete=false"}),
        ("annotations", {ARGO: "Force=true, Delete=false"}, {ARGO: "Delete=false"}),
        ("annotations", {FLUX: "disabled"}, {FLUX: "disabled"}),
        ("labels", {FLUX: "Disabled"}, {FLUX: "disabled"}),
        ("annotations", {HELM: " Keep"}, {HELM: "keep"}),
    ],
)
def test_a_keep_mark_protects_the_resource_and_its_copies(federate, field, marks, expected):
    (claim,) = federate([exported("PersistentVolumeClaim", meta={field: marks})])
    assert claim["metadata"]["annotations"] == expected | ORPHAN
    assert claim["spec"]["template"]["metadata"][field] == marks


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({ARGO: "Prune=confirm,Replace=true"}, {ARGO: "Prune=confirm"}),
        ({ARGO: "Validate=false", FLUX: "enabled", HELM: None}, None),
        (
            {HELM: "keep", "kubefed.io/orphan": "false"},
            {HELM: "keep", "kubefed.io/orphan": "false"},
        ),
    ],
)
def test_other_marks_do_not_keep_the_copies(federate, marks, expected):
    (claim,) = federate([obj("PersistentVolumeClaim", meta={"annotations": marks})])
    assert claim["metadata"].get("annotations") == expected


def test_only_autoscalers_targets_retain_replicas(federate):
    hpa = {"scaleTargetRef": {"kind": "Deployment", "name": "a"}}
    printed = federate(
        [
            *(obj("Deployment", name, "apps/v1") for name in "abc"),
            obj("Deployment", "a", "apps/v1", {"namespace": "other"}),
            obj("HorizontalPodAutoscaler", "h", "autoscaling/v2", spec=hpa),
            obj("ScaledObject", "s", "keda.sh/v1alpha1", spec={"scaleTargetRef": {"name": "b"}}),
        ],
        "-nshop",
    )
    retained = [body["metadata"] for body in printed if body["spec"].get("retainReplicas")]
    assert retained == [{"name": name, "namespace": "shop"} for name in "ab"]


CHART = [
    obj("ValidatingWebhookConfiguration", api="admissionregistration.k8s.io/v1"),
    obj("Widget", api="example.com/v1beta1"),
    obj("Deployment", api="apps/v1"),
    obj("RoleBinding", api=RBAC, meta={"namespace": "kube-system"}),
    crd("Widget"),
    crd("Gadget", scope="Cluster"),
]


def test_a_chart_comes_with_all_that_it_needs_in_order(federate):
    printed = federate(CHART, "-t", "-nshop", "--clusters=a,b", "--own-namespaces")
    assert list(dict.fromkeys(body["kind"] for body in printed)) == [
        "CustomResourceDefinition",
        "Namespace",
        "FederatedTypeConfig",
        "FederatedNamespace",
        "FederatedRoleBinding",
        "FederatedCustomResourceDefinition",
        "FederatedWidget",
        "FederatedDeployment",
        "FederatedValidatingWebhookConfiguration",
    ]
    assert sorted(name.split(".")[0] for name in printed.names("FederatedTypeConfig")) == [
        "customresourcedefinitions",
        "gadgets",
        "rolebindings",
        "validatingwebhookconfigurations",
        "widgets",
    ]
    assert printed.names("Namespace") == ["shop"]
    assert {
        body["metadata"]["name"]: body["spec"]["placement"]
        for body in printed
        if body["kind"] == "FederatedNamespace"
    } == {"shop": {"clusters": [{"name": "a"}, {"name": "b"}]}}
    assert (
        printed.only("FederatedWidget")["spec"]["template"]["apiVersion"] == "example.com/v1beta1"
    )
    assert "namespace" not in printed.only("FederatedValidatingWebhookConfiguration")["metadata"]
    again = federate(printed, "-t", "--clusters=c")
    assert sorted(again, key=json.dumps) == sorted(printed, key=json.dumps)
    assert "federated ones keep their own" in again.notes


SHOP, IN_SHOP = obj("Namespace", "shop"), obj("ConfigMap", meta={"namespace": "shop"})
BY_HAND = obj("FederatedNamespace", "shop", "types.kubefed.io/v1beta1", spec={})


@pytest.mark.parametrize(
    ("bodies", "flags", "printed"),
    [
        ([IN_SHOP], ["-t"], False),
        ([SHOP, IN_SHOP], [], False),
        ([SHOP, IN_SHOP], ["-t"], False),
        ([IN_SHOP], ["--own-namespaces"], True),
        ([SHOP, IN_SHOP], ["--own-namespaces"], True),
        ([obj("ConfigMap")], ["--own-namespaces", "-ndefault"], False),
        ([SHOP], [], True),
        ([BY_HAND, IN_SHOP], ["-t"], True),
    ],
)
def test_a_federated_namespace_is_printed_only_when_asked_for(federate, bodies, flags, printed):
    result = federate(bodies, "--clusters=a", *flags)
    assert bool(result.names("FederatedNamespace")) == printed
    assert ("run `federation federate namespace" in result.notes) != printed


def test_what_others_may_depend_on_is_never_pruned(federate):
    for body in federate([obj("Role", api=RBAC)], "-t", "-nshop", "--own-namespaces"):
        marks = body["metadata"].get("annotations", {}).keys() & {ARGO, FLUX, HELM}
        assert len(marks) == (0 if body["kind"] == "FederatedRole" else 3), body["kind"]


def placed(name, placement, kind="FederatedConfigMap"):
    return obj(kind, name, "types.kubefed.io/v1beta1", spec={"placement": placement})


A_B, B_A = ({"clusters": [{"name": name} for name in names]} for names in ("ab", "ba"))


@pytest.mark.parametrize(
    ("neighbours", "expected"),
    [
        ([], EVERYWHERE),
        ([placed("x", A_B), placed("y", B_A)], A_B),
        ([placed("x", A_B), placed("y", None)], A_B),
        ([placed("x", A_B), placed("y", EVERYWHERE, "FederatedNamespace")], A_B),
    ],
)
def test_an_object_without_a_placement_follows_its_neighbours(federate, neighbours, expected):
    printed = federate([obj("Service"), *neighbours])
    assert printed.only("FederatedService")["spec"]["placement"] == expected


def test_two_kinds_of_one_name_get_different_federated_types(federate):
    knative = [crd("Service", "knative.dev"), obj("Service", api="knative.dev/v1")]
    printed = federate([*knative, obj("Service")], "-t")
    groups = [body["apiVersion"] for body in printed if body["kind"] == "FederatedService"]
    assert groups == ["knative.dev.types.kubefed.io/v1beta1", "types.kubefed.io/v1beta1"]


def test_a_kind_without_a_crd_is_wrapped_but_not_guessed_at(federate):
    printed = federate([obj("Widget", api="example.com/v1")], "-t")
    assert printed.names("FederatedWidget") == ["a"]
    assert printed.names("FederatedTypeConfig") == []
    assert "federation enable widget.example.com" in printed.notes


def test_roles_with_colons_are_renamed_and_their_bindings_follow(federate):
    def binding(name, kind, role):
        return obj("RoleBinding", name, RBAC, roleRef={"kind": kind, "name": role})

    printed = federate(
        [
            binding("app:lead", "Role", "app:lead"),
            binding("built-in", "ClusterRole", "system:auth-delegator"),
            binding("same-name", "ClusterRole", "app:lead"),
            obj("Role", "app:lead", RBAC),
        ],
        "-nshop",
    )
    assert [
        (body["metadata"]["name"], body["spec"]["template"].get("roleRef", {}).get("name"))
        for body in printed
    ] == [
        ("app-lead", "app-lead"),
        ("built-in", "system:auth-delegator"),
        ("same-name", "app:lead"),
        ("app-lead", None),
    ]


def test_a_members_credentials_never_leave_the_host(federate):
    secret = obj("Secret", meta={"namespace": "kube-federation-system"}, stringData={"token": "t"})
    assert federate([secret], "-t") == [secret]


def test_a_policy_places_the_lot_and_overrides_its_targets(federate):
    label = {"op": "add", "path": "/metadata/labels/tier", "value": "edge"}
    scale = {"path": "/spec/replicas", "value": 0}
    policy = {
        "placement": {"clusterSelector": {"matchLabels": {"region": "eu"}}},
        "rollout": {"maxInFlight": 1},
        "overrides": [
            {"clusterName": "a", "clusterOverrides": [label]},
            {"clusterName": "a", "clusterOverrides": [scale], "target": {"kind": "Deployment"}},
            {"clusterName": "a", "clusterOverrides": [scale], "target": {"name": "typo-*"}},
        ],
    }
    printed = federate([obj("ConfigMap"), obj("Deployment", api="apps/v1")], "-t", policy=policy)
    for kind, operations in ("ConfigMap", [label]), ("Deployment", [label, scale]):
        spec = printed.only(f"Federated{kind}")["spec"]
        assert (spec["placement"], spec["rollout"]) == (policy["placement"], policy["rollout"])
        assert spec["overrides"] == [{"clusterName": "a", "clusterOverrides": operations}]
    assert "override 3 of the policy matches no object" in printed.notes


DEEP = json.loads('{"a":' * 100 + "1" + "}" * 100)


@pytest.mark.parametrize(
    ("bodies", "flags", "policy", "expected"),
    [
        ([obj("Job", None, "batch/v1")], [], None, "stdin:7: this Job has no metadata.name"),
        ([obj("ConfigMap", "Not_Valid")], [], None, "stdin:7: .* needs a name of"),
        ([obj("ConfigMap", data=DEEP)], [], None, "stdin:7: .*deeper than 100"),
        ([crd("A") | {"spec": {}}], [], None, "stdin:7: the spec of this CRD"),
        ([obj("Role", "a:b", RBAC), obj("Role", "a-b", RBAC)], [], None, "both be called a-b"),
        ([], ["-n", "Shop"], None, "stdin:2: .*not the name of a namespace"),
        ([], ["--clusters="], None, "--clusters is empty"),
        ([], ["--selector="], None, "not a selector"),
        ([], ["--selector=a=b c"], None, "not a selector"),
        ([], ["--selector=a=é"], None, "not a valid label value"),
        ([], ["--selector=a", "--clusters=b"], None, "two placements"),
        ([], ["--all-clusters", "--clusters=b"], None, "two placements"),
        ([obj("Configmap")], [], None, "stdin:7: .*v1 has no such kind"),
        ([obj("Secret")], [], None, "stdin:7: a Secret needs a placement"),
        ([placed("x", A_B), placed("y", EVERYWHERE)], [], None, "/fine is new, .* differently"),
        ([], ["--contents"], None, "--contents goes with"),
        ([], [], {"placement": {"clusterSelector": {"region": "eu"}}}, "unknown field 'region'"),
        ([], [], {"placement": {}}, "placement is empty"),
        ([], [], {"overrides": [{"merge": {}}]}, "names no cluster"),
    ],
)
def test_bad_input_prints_nothing_but_its_cause(federate, bodies, flags, policy, expected):
    with pytest.raises(UserError, match=expected):
        federate([obj("ConfigMap", "fine"), *bodies], *flags, policy=policy)


def test_selectors_are_read_as_kubectl_reads_them():
    selector = parse_selector("a=b, c == d,e!=f,g in (h, i),j notin (k),l,!m,a=n,o=")
    assert msgspec.to_builtins(selector) == {
        "matchLabels": {"a": "b", "c": "d", "o": ""},
        "matchExpressions": [
            {"key": "e", "operator": "NotIn", "values": ["f"]},
            {"key": "g", "operator": "In", "values": ["h", "i"]},
            {"key": "j", "operator": "NotIn", "values": ["k"]},
            {"key": "l", "operator": "Exists"},
            {"key": "m", "operator": "DoesNotExist"},
            {"key": "a", "operator": "In", "values": ["n"]},
        ],
    }
