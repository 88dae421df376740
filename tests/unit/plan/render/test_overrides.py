import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.federated import Override
from federation.plan.errors import PlanError
from federation.plan.placement.selection import ClusterInfo
from federation.plan.render.merge import Schema
from federation.plan.render.overrides import MOST_OVERRIDES, Overrides, substitute, values_for
from federation.plan.render.work_limit import WorkLimit

EU = ClusterInfo("a", {"region": "eu", "example.com/tier": "gold"})
CLUSTERS = {"a": EU, "b": ClusterInfo("b", {"region": "us"}), "c": ClusterInfo("c")}
SCHEMA = Schema({"ports": Schema(keys={"port": None, "protocol": "TCP"})})


def substituted(value):
    variables = frozenset({"cluster.name", "cluster.labels.example.com/tier"})
    return substitute(value, values_for(EU, variables), WorkLimit())


def overrides(*given_overrides):
    return Overrides(msgspec.convert(given_overrides, list[Override]))


def applied(listed, template, cluster=EU):
    return listed.apply(template, listed.chosen_for(cluster), lambda _: SCHEMA, WorkLimit())


def test_labels_go_before_the_name_and_a_merge_before_its_operations():
    def appending(value):
        return {"clusterOverrides": [{"op": "add", "path": "/log/-", "value": value}]}

    listed = overrides(
        {"clusterName": "a", **appending("name")},
        {"clusterSelector": {}, "merge": {"log": ["merge"]}, **appending("all")},
        {"clusterSelector": {"matchLabels": {"region": "eu"}}, **appending("eu")},
    )
    template = {"log": []}
    logs = [applied(listed, template, CLUSTERS[name]) for name in "ab"]
    assert logs == [{"log": ["merge", "all", "eu", "name"]}, {"log": ["merge", "all"]}]
    assert template == {"log": []}


KEYED = st.fixed_dictionaries(
    {"port": st.integers(1, 2)},
    optional={
        "protocol": st.sampled_from(["TCP", "UDP", None]),
        "x": st.integers(0, 9),
        "$patch": st.sampled_from(["delete", "replace"]),
    },
)
STEPS = st.one_of(
    st.lists(KEYED, max_size=3).map(lambda ports: {"merge": {"ports": ports}}),
    st.integers(1, 2).map(
        lambda n: {"clusterOverrides": [{"op": "add", "path": "/ports/0", "value": {"port": n}}]}
    ),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(STEPS, min_size=3, max_size=6))
def test_overrides_do_together_what_they_do_one_by_one(steps):
    listed = [{"clusterSelector": {}, **step} for step in steps]
    expected = template = {"ports": [{"port": 1}, {"port": 1}]}
    for override in listed:
        expected = applied(overrides(override), expected)
    assert applied(overrides(*listed), template) == expected


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ([{"clusterName": "a"}] * 2, "has two overrides"),
        ([{"clusterName": "a", "clusterSelector": {}}], "keep one"),
        ([{"clusterName": "a", "clusterOverrides": [{"path": "/a"}] * 2}], "/a twice"),
        ([{"clusterName": "a", "clusterOverrides": [{"path": "/kind"}]}], "cannot be overridden"),
        ([{"clusterSelector": {"matchLabels": {"a b": "c"}}}], "not a valid label key"),
        ([{"clusterSelector": {}}] * (MOST_OVERRIDES + 1), "more than 1000"),
    ],
)
def test_invalid_overrides(listed, words):
    with pytest.raises(PlanError, match=words):
        overrides(*listed)


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("${cluster.name}-${cluster.labels.example.com/tier}", "a-gold"),
        ("$${cluster.name} ${HOME} $$ $(A)", "${cluster.name} ${HOME} $$ $(A)"),
        ({"${cluster.name}": [1, None, "${cluster.name}"]}, {"${cluster.name}": [1, None, "a"]}),
    ],
)
def test_substitution(value, result):
    assert substituted(value) == result


@pytest.mark.parametrize(
    ("text", "words"),
    [("${cluster.labels.zone}", "needs the label 'zone'"), ("${cluster.nmae}", "unknown variable")],
)
def test_a_variable_without_a_value_is_an_error(text, words):
    with pytest.raises(PlanError, match=words):
        substituted(text)
