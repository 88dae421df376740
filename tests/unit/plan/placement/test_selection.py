import msgspec
import pytest

from federation.api.federated import Placement
from federation.plan.errors import PlanError
from federation.plan.placement.selection import ClusterInfo, select

EU = ClusterInfo("a", {"region": "eu", "example.com/tier": "gold"})
CLUSTERS = {"a": EU, "b": ClusterInfo("b", {"region": "us"}), "c": ClusterInfo("c")}


def expression(operator, *values):
    requirement = {"key": "region", "operator": operator, "values": values}
    return {"clusterSelector": {"matchExpressions": [requirement]}}


@pytest.mark.parametrize(
    ("placement", "selected"),
    [
        ({}, ""),
        ({"clusterSelector": {}}, "abc"),
        ({"clusters": [], "clusterSelector": {}}, ""),
        ({"clusters": [{"name": "b"}, {"name": "unknown"}]}, "b"),
        ({"clusterSelector": {"matchLabels": {"region": "eu"}}}, "a"),
        ({"clusterSelector": {"matchLabels": {"region": ""}}}, ""),
        (expression("In", "eu", "us"), "ab"),
        (expression("NotIn", "eu"), "bc"),
        (expression("Exists"), "ab"),
        (expression("DoesNotExist"), "c"),
    ],
)
def test_placement(placement, selected):
    assert select(msgspec.convert(placement, Placement), CLUSTERS) == set(selected)


@pytest.mark.parametrize(
    "placement",
    [expression("In"), expression("Exists", "eu"), expression("Gt", "1"), expression("In", "a b")],
)
def test_an_invalid_selector_is_refused_even_without_members(placement):
    with pytest.raises(PlanError):
        select(msgspec.convert(placement, Placement), {})
