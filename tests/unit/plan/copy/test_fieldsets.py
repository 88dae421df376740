import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.plan.copy import fieldsets

SEEDED = settings(derandomize=True, deadline=None, database=None)
APP, DNS = 'k:{"name":"app"}', 'k:{"port":53,"protocol":"TCP"}'


@SEEDED
@given(st.sets(st.lists(st.sampled_from(["f:a", "f:b", APP]), min_size=1, max_size=4).map(tuple)))
def test_a_set_of_paths_survives_being_a_tree(members):
    assert set(fieldsets.paths(fieldsets.tree_of(members))) == members


def test_paths_are_spelt_as_people_write_them():
    assert fieldsets.format_path(("f:ports", DNS, "f:name")) == ".ports[port=53,protocol=TCP].name"


@pytest.mark.parametrize(
    ("tree", "wanted", "live", "covered"),
    [
        ({"f:a": {}}, {"a": "0.5", "empty": []}, {"a": "500m"}, True),
        ({"f:a": {}}, {"a": 1, "b": False}, {"a": 1, "b": True}, False),
        ({"f:map": {}}, {"map": {"a": 1}}, {"map": {"a": 1}}, True),
        ({"f:map": {}}, {"map": {"a": False}}, {"map": {}}, False),
        ({"f:map": {}}, {"map": {"matchLabels": {}}}, {"map": {}}, True),
        ({"f:list": {}}, {"list": [1]}, {}, False),
        ({DNS: {".": {}, "f:port": {}}}, [{"port": 53}], [], True),
        (
            {DNS: {".": {}, "f:port": {}}},
            [{"port": 53}, {"port": 53, "protocol": "UDP"}],
            [],
            False,
        ),
        ({'v:"a"': {}}, ["a", "b"], ["a"], False),
    ],
)
def test_whether_a_set_still_covers_the_template(tree, wanted, live, covered):
    assert fieldsets.covers(tree, wanted, live) is covered


@pytest.mark.parametrize(
    ("stored", "complete"),
    [
        ({"a": "changed", "list": [{"sidecar": 1}, {"b": 2, "default": 1}]}, True),
        ({"list": [{"b": 1}]}, False),
        ({"a": 0, "list": [{}]}, False),
    ],
)
def test_whether_a_sent_field_is_missing(stored, complete):
    assert fieldsets.has_fields_of(stored, {"a": 0, "list": [{"b": 1}]}) is complete
