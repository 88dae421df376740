import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api import markers
from federation.api.federated import Spec, State
from federation.objects import CONFIG_MAPS, SECRETS, ResourceType
from federation.plan.intents import Hold, Write
from federation.plan.placement.selection import ClusterInfo
from federation.plan.render.merge import Schema
from federation.plan.render.template import Renderer

DEPLOYMENTS = ResourceType("apps", "v1", "deployments", "Deployment")
JOBS = ResourceType("batch", "v1", "jobs", "Job")
PODS = ResourceType("", "v1", "pods", "Pod")
SERVICES = ResourceType("", "v1", "services", "Service")
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def render(target=CONFIG_MAPS, uid="uid", **spec):
    renderer = Renderer(
        msgspec.convert(spec, Spec), target, ("ns", "app"), uid, lambda *_: Schema()
    )
    return renderer.render_all([ClusterInfo("m")])[0]


def document(body, creating=False):
    return Write(body, markers.Stamp("f", "uid", 1, body.hash)).document(creating)


def test_of_the_metadata_only_labels_and_annotations_are_sent():
    metadata = {
        "name": "other",
        "namespace": "other",
        "uid": "x",
        "finalizers": ["a"],
        "labels": {"a": "b", markers.MANAGED: "false", markers.KUBEFED_MANAGED: "true"},
        "annotations": {"c": "d", markers.LAST_APPLIED: "{}", markers.STAMP: "{}"},
    }
    sent = document(render(template={"kind": "Secret", "metadata": metadata}))
    assert markers.read_stamp(sent["metadata"]["annotations"].pop(markers.STAMP))
    assert sent == {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "app",
            "namespace": "ns",
            "labels": {"a": "b", markers.MANAGED: "true"},
            "annotations": {"c": "d"},
        },
    }


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"metadata": "a"}, "must be a map"),
        ({"metadata": {"lables": {}}}, "no field 'lables'"),
        ({"apiVersion": "apps/v1"}, "not a version of secrets"),
        ({"apiVersion": ".."}, "not a version of secrets"),
        ({"stringData": {"pin": 1234}}, "stringData.pin is not a string"),
        ({"stringData": ["1234"]}, "must be maps"),
    ],
)
def test_a_bad_template_is_held_without_quoting_its_values(template, words):
    hold = render(SECRETS, template=template)
    assert hold.state == State.COMPUTE_RESOURCE_FAILED
    assert words in hold.message and "1234" not in hold.message


def test_retained_replicas_are_sent_only_to_create():
    none, five = (
        render(DEPLOYMENTS, template={"spec": {"replicas": count}}, retainReplicas=True)
        for count in (0, 5)
    )
    assert none.hash == five.hash
    assert document(none, creating=True)["spec"] == {"replicas": 0}
    assert document(none)["spec"] == {}


def test_the_hash_ignores_order_and_differs_between_resources():
    template = {"data": {"a": "1", "b": "2"}}
    assert render(template=template).hash == render(template={"data": {"b": "2", "a": "1"}}).hash
    assert render(template=template).hash != render(uid="other", template=template).hash


def test_a_job_with_a_ttl_is_known_by_its_pod_template():
    def runs_once(**spec):
        return render(JOBS, template={"spec": spec}).runs_once

    first = runs_once(template={"a": 1}, ttlSecondsAfterFinished=0)
    assert first == runs_once(template={"a": 1}, ttlSecondsAfterFinished=9)
    assert first != runs_once(template={"a": 2}, ttlSecondsAfterFinished=0)
    assert not runs_once(template={"a": 1})


WORDS = st.sampled_from(
    """apiVersion kind metadata name namespace labels annotations spec replicas data stringData
    containers env value valueFrom ports containerPort protocol hostAliases ip hostnames
    imagePullSecrets serviceAccountName clusterIP nodePort $patch delete 0 -""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=4)
PATHS = st.lists(WORDS, min_size=1, max_size=3).map(lambda words: "/" + "/".join(words))
OPERATIONS = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace"]), "path": PATHS, "value": VALUES}
)


@SEEDED
@given(
    st.sampled_from([PODS, SECRETS, SERVICES]), OBJECTS, OBJECTS, st.lists(OPERATIONS, max_size=2)
)
def test_any_spec_gives_a_hold_or_a_copy_in_its_own_place(target, template, merge, operations):
    overrides = [{"clusterName": "m", "merge": merge, "clusterOverrides": operations}]
    body = render(target, template=template, overrides=overrides, substitute=True)
    if not isinstance(body, Hold):
        sent = document(body)
        metadata = sent["metadata"]
        assert (sent["kind"], metadata["namespace"], metadata["name"]) == (target.kind, "ns", "app")
        assert metadata["labels"][markers.MANAGED] == "true"
        assert metadata.keys() == {"name", "namespace", "labels", "annotations"}
