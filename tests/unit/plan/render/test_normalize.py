import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.objects import CONFIG_MAPS, SECRETS, ResourceType
from federation.plan.errors import PlanError
from federation.plan.render.normalize import DEEPEST, check_depth, normalize
from federation.plan.render.work_limit import WorkLimit

PODS = ResourceType("", "v1", "pods", "Pod")
SERVICES = ResourceType("", "v1", "services", "Service")
ROLES = ResourceType("rbac.authorization.k8s.io", "v1", "clusterroles", "ClusterRole", False)
CUSTOM = ResourceType("example.com", "v1", "services", "Service")
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@pytest.mark.parametrize(
    ("target", "template", "tidied"),
    [
        (PODS, {"a": None, "b": {"c": None}, "d": [], "status": {}}, {"b": {}, "d": []}),
        (CONFIG_MAPS, {"data": {"k": None}}, {"data": {"k": ""}}),
        (CUSTOM, {"data": {"k": None}}, {"data": {}}),
        (SECRETS, {"data": {"a": "eA=="}, "stringData": {"a": "é"}}, {"data": {"a": "w6k="}}),
        (SECRETS, {"stringData": {}}, {}),
        (
            SERVICES,
            {"spec": {"clusterIP": "", "ports": [{"nodePort": 0}, {"nodePort": 30000}]}},
            {"spec": {"ports": [{}, {"nodePort": 30000}]}},
        ),
        (SERVICES, {"spec": {"clusterIP": "None"}}, {"spec": {"clusterIP": "None"}}),
        (CUSTOM, {"spec": {"clusterIP": ""}}, {"spec": {"clusterIP": ""}}),
        (ROLES, {"aggregationRule": {"a": 1}, "rules": []}, {"aggregationRule": {"a": 1}}),
        (ROLES, {"rules": []}, {"rules": []}),
    ],
)
def test_normalizing(target, template, tidied):
    original = copy.deepcopy(template)
    assert normalize(template, target, WorkLimit()) == tidied
    assert template == original


def test_depth_has_a_limit():
    check_depth(json.loads("[" * DEEPEST + "]" * DEEPEST))
    with pytest.raises(PlanError, match="nests deeper"):
        check_depth(json.loads("[" * (DEEPEST + 2) + "]" * (DEEPEST + 2)))


def normalize_pod(target=PODS, **spec):
    return normalize({"spec": {"containers": [], **spec}}, target, WorkLimit())["spec"]


def normalize_container(target=PODS, **container):
    return normalize_pod(target, containers=[container])["containers"][0]


@pytest.mark.parametrize(
    ("given_spec", "tidied"),
    [
        (
            {"imagePullSecrets": [None, {"name": None}, {"name": "a"}, {"name": "a"}]},
            {"imagePullSecrets": [{"name": "a"}]},
        ),
        (
            {"hostAliases": [{"ip": "::1", "hostnames": [name]} for name in "ab"]},
            {"hostAliases": [{"ip": "::1", "hostnames": ["a", "b"]}]},
        ),
        ({"serviceAccount": "a"}, {"serviceAccount": "a", "serviceAccountName": "a"}),
        ({"nodeSelector": {"gpu": None}}, {"nodeSelector": {"gpu": ""}}),
    ],
)
def test_pod_specs(given_spec, tidied):
    assert normalize_pod(**given_spec) == {"containers": []} | tidied


def test_what_only_looks_like_a_pod_gains_no_field():
    data = {"containers": "3", "serviceAccountName": "a"}
    assert normalize({"data": data}, CONFIG_MAPS, WorkLimit()) == {"data": data}
    assert "serviceAccount" not in normalize_pod(CUSTOM, serviceAccountName="a")


def test_a_port_keeps_up_to_three_names():
    ports = [{"name": name, "containerPort": 80} for name in "abc"]
    udp, unnamed = {"containerPort": 80, "protocol": "UDP"}, {"containerPort": 80}
    kept = normalize_container(ports=[*ports, udp, udp, unnamed])["ports"]
    assert kept == [ports[0], ports[1] | {"protocol": ""}, ports[2] | {"protocol": None}, udp]
    with pytest.raises(PlanError, match="80/TCP is repeated"):
        normalize_container(ports=[*ports, unnamed | {"name": "d"}])


def environment(env):
    """What the kubelet makes of it."""
    values = {}
    for variable in env:
        values[variable["name"]] = re.sub(
            r"\$\$|\$\((\w+)\)",
            lambda found: values.get(found[1], found[0]) if found[1] else "$",
            variable["value"],
        )
    return values


@SEEDED
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "name": st.sampled_from("ABC"),
                "value": st.lists(
                    st.sampled_from(["x", "$(A)", "$(B)", "$(C)", "$(NONE)", "$$", "$$(A)"]),
                    max_size=3,
                ).map("".join),
            }
        ),
        max_size=6,
    )
)
def test_collapsing_env_changes_no_value(later):
    env = [{"name": name, "value": name.lower()} for name in "ABC"] + later
    collapsed = normalize_container(env=env)["env"]
    assert sorted(variable["name"] for variable in collapsed) == ["A", "B", "C"]
    assert environment(collapsed) == environment(env)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({"valueFrom": {}}, "$(A)", "read and then set again"),
        ({"value": "x" * 500_000}, "$(A)" * 200_000, "past 1 MiB"),
    ],
    ids=["valueFrom", "expansion"],
)
def test_env_that_cannot_be_collapsed_is_refused(first, second, words):
    with pytest.raises(PlanError, match=words):
        normalize_container(env=[{"name": "A", **first}, {"name": "A", "value": second}])
