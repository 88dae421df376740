"""Sets of fields, whose they are, and fights over them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from federation.api.markers import STAMP
from federation.plan.copy import fieldsets
from federation.plan.copy.managed_fields import (
    KEPT_MANAGER,
    PATCH_MANAGER,
    FieldsEntry,
    conflicting_fields,
    take_over,
    user_tool_fields,
)

SEEDED = settings(derandomize=True, deadline=None, database=None)
WANTED = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"labels": {"named": "1"}},
    "spec": {"a": 1, "hook": {}},
}


def path(text):
    return tuple(f"f:{name}" for name in text.split("."))


def manager(name, *fields, time="2", subresource=""):
    tree = Raw(json.dumps(fieldsets.tree_of(map(path, fields))).encode())
    operation = "Apply" if name == "federation" else "Update"
    return FieldsEntry(name, operation, "apps/v1", time, subresource, "FieldsV1", tree)


def owners(managers):
    return {m.manager: {fieldsets.format_path(p)[1:] for p in m.paths()} for m in managers}


@pytest.mark.parametrize(
    ("managers", "after"),
    [
        pytest.param(
            [
                manager(
                    "tool", "spec.a", "spec.old", "metadata.labels.named", "metadata.finalizers"
                ),
                manager("injector", "spec.added"),
                manager("scaler", "spec.replicas", subresource="scale"),
            ],
            {
                "federation": {"spec.a", "spec.old", "metadata.labels.named"},
                "tool": {"metadata.finalizers"},
                "injector": {"spec.added"},
                "scaler": {"spec.replicas"},
            },
            id="the author's body moves, and controllers keep theirs",
        ),
        pytest.param(
            [
                manager(
                    "helm", "spec.a", "spec.replicas", "spec.hook.caBundle", "spec.gone.caBundle"
                )
            ],
            {
                "federation": {"spec.a", "spec.gone.caBundle"},
                KEPT_MANAGER: {"spec.replicas", "spec.hook.caBundle"},
            },
            id="what members fill in outlives its writer",
        ),
        pytest.param(
            [
                manager("kubectl-label", "metadata.labels.b"),
                manager("tool", "metadata.labels.named"),
            ],
            {"federation": {"metadata.labels.named"}, "kubectl-label": {"metadata.labels.b"}},
            id="an author may have written only a label",
        ),
        pytest.param(
            [manager("later", "spec.x"), manager("first", "spec.y", time="1")],
            {"federation": {"spec.y"}, "later": {"spec.x"}},
            id="with nothing in common, the oldest is the author",
        ),
        pytest.param(
            [manager("later", "spec.x"), manager("kube-controller-manager", "spec.y", time="1")],
            None,
            id="what Kubernetes made has no author",
        ),
    ],
)
def test_adoption(managers, after):
    taken = take_over(managers, WANTED, adopting=True)
    assert (taken and owners(taken)) == after


def test_a_copy_gives_up_only_what_hands_added():
    ours, operator = manager("federation", "spec.a"), manager("operator", "spec.a", "spec.b")
    assert take_over([ours, operator], WANTED, adopting=False) is None
    assert not user_tool_fields([ours, operator, manager("kubectl-rollout", "spec.paused")])
    assert not user_tool_fields([manager("kubectl-edit", "metadata.labels.a", "spec.replicas")])

    edited = [ours, manager("kubectl-edit", "spec.c")]
    assert user_tool_fields(edited)
    assert owners(take_over(edited, WANTED, adopting=False)) == {"federation": {"spec.a", "spec.c"}}


def test_a_patched_field_is_taken_back_only_to_be_pruned():
    ours = manager("federation", "spec.hook")
    assert take_over([ours, manager(PATCH_MANAGER, "spec.a")], WANTED, adopting=False) is None

    patched = manager(PATCH_MANAGER, "spec.a", "spec.replicas", "metadata.labels.dropped")
    assert owners(take_over([ours, patched], WANTED, adopting=False)) == {
        "federation": {"spec.a", "spec.hook", "metadata.labels.dropped"},
        KEPT_MANAGER: {"spec.replicas"},
    }


def test_a_takeover_alone_does_not_pass_for_a_repair():
    wanted = {"metadata": {"annotations": {STAMP: "s"}}, "spec": {"a": 1}}
    stamp = {"f:metadata": {"f:annotations": {f"f:{STAMP}": {}}}}
    ours = FieldsEntry("federation", "Apply", fields_v1=Raw(json.dumps(stamp).encode()))
    [taken] = take_over([ours, manager("kubectl-edit", "spec.a")], WANTED | wanted, adopting=False)
    assert not fieldsets.covers(taken.tree(), wanted, wanted)


def test_a_defaulted_rolling_update_is_claimed_for_another_strategy():
    wanted = WANTED | {"spec": {"strategy": {"type": "Recreate"}}}
    taken = take_over([manager("federation", "spec.a")], wanted, adopting=False)
    assert owners(taken) == {"federation": {"spec.a", "spec.strategy.rollingUpdate"}}


def test_only_fields_that_we_have_lost_are_contested():
    managers = [
        manager("federation", "metadata.labels.named"),
        manager("creator", "metadata.labels"),
        manager("operator", "spec.a", "spec.b"),
    ]
    assert conflicting_fields(managers, WANTED) == {path("spec.a"): "operator"}


FIELDS = ["spec.a", "spec.b", "spec.replicas", "metadata.labels.named", "metadata.labels.other"]
NAMES = ["federation", "helm", "kubectl-edit", "kubectl-rollout", "tool", "kube-controller-manager"]


@SEEDED
@given(
    st.dictionaries(st.sampled_from(NAMES), st.sets(st.sampled_from(FIELDS), min_size=1)),
    st.booleans(),
)
def test_a_takeover_loses_nothing_and_settles(fields, adopting):
    before = [manager(name, *owned) for name, owned in fields.items()]
    result = take_over(before, WANTED, adopting) or before
    after = owners(result)
    assert set().union(*after.values()) == set().union(*fields.values())
    gained = after.get("federation", set()) - fields.get("federation", set())
    assert "metadata.labels.other" not in gained
    assert "spec.replicas" not in after.get("federation", ())
    for name in "kubectl-rollout", "kube-controller-manager":
        assert after.get(name) == fields.get(name)
    assert not user_tool_fields(result)
    if "federation" in after:
        assert take_over(result, WANTED, adopting=False) is None
