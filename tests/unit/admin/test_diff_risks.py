"""Which edits `apply` asks about, with and without the rights to plan."""

import msgspec
import pytest

from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.diff.risks import find_risks, guess_risks
from federation.admin.federate.apply import ApplyStep
from federation.api.config import ConfigSpec
from federation.api.federated import read_federated
from federation.api.markers import ORPHAN, PAUSED, PROTECTED, RECREATE
from federation.api.settings import Settings
from federation.api.typeconfig import type_config_for
from federation.objects import CONFIG_MAPS, NAMESPACES
from federation.plan.inputs import HostSnapshot
from federation.plan.placement.selection import ClusterInfo
from federation.plan.wrap.bundle import BundleItem

CONFIG = type_config_for(CONFIG_MAPS)
SITES = {name: ClusterInfo(name, {"env": "prod"}) for name in "ab"}


def resource(where, *marks, held_in="", kind="ConfigMap", **spec):
    """`where` is a letter for each member, or labels."""
    placement = {"clusters": [{"name": name} for name in where]}
    if isinstance(where, dict):
        placement = {"clusterSelector": {"matchLabels": where}}
    metadata = {"name": "shop", "namespace": "shop", "annotations": dict.fromkeys(marks, "true")}
    return {
        "apiVersion": "types.kubefed.io/v1beta1",
        "kind": f"Federated{kind}",
        "metadata": metadata,
        "spec": {"placement": placement, **spec},
        "status": {"clusters": [{"name": name} for name in held_in]},
    }


def read(body):
    return body and read_federated(msgspec.json.encode(body))


def step(old, new, target=CONFIG_MAPS, wrapped=False, **fields):
    type_ = type_config_for(target).federated
    return ApplyStep(BundleItem(new, wrapped=wrapped), type_, "configured", old, new, **fields)


def snapshot(bound):
    namespaces = {("shop", "shop"): read(resource(bound, kind="Namespace"))} if bound else {}
    return HostSnapshot(Settings("system", ConfigSpec()), SITES, frozenset(), namespaces, {}, {})


def plan(old, new, bounds=("ab", "ab"), steps=None):
    item = DiffItem(CONFIG, read(new), steps is None, read(old))
    return find_risks(steps or [step(old, new)], DiffPlan([item], *map(snapshot, bounds)))


def listed(risks):
    return [f"{c.action} {member}" for member, changes in risks.changes.items() for c in changes]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, resource("a"), []),
        (resource("a"), resource("ab"), []),
        (resource("ab"), resource({"env": "prod"}), []),
        (resource("ab"), resource("a"), ["delete b"]),
        (resource("ab"), resource(""), ["delete a", "delete b"]),
        (resource("ab"), resource("a", ORPHAN), ["release b"]),
        (resource("ab"), resource("a", PAUSED), ["delete b"]),
        (resource("ab"), resource("a", PROTECTED), ["delete b"]),
        (resource("a", held_in="ab"), resource("a"), []),
        (resource("a", PAUSED, held_in="ab"), resource("a", PAUSED), []),
        (resource("a", PAUSED, held_in="ab"), resource("a"), ["delete b"]),
        (resource("a", PROTECTED, held_in="ab"), resource("a"), ["delete b"]),
        (resource("a", PROTECTED, held_in="ab"), resource("a", PAUSED), ["delete b"]),
        (resource("a", PROTECTED, held_in="a"), resource("a"), []),
    ],
)
def test_a_copy_that_is_newly_unwanted_is_asked_about(old, new, expected):
    risks = plan(old, new)
    assert listed(risks) == expected
    assert risks.need_consent == any(entry.startswith("delete") for entry in expected)


@pytest.mark.parametrize(
    ("bounds", "wrapped", "marks", "expected"),
    [
        (("ab", "a"), False, [], ["delete b"]),
        (("ab", "a"), False, [PROTECTED], ["delete b"]),
        ((None, "a"), False, [], ["delete b"]),
        (("a", "ab"), False, [], []),
        (("a", "ab"), True, [], ["create b"]),
    ],
)
def test_a_namespace_moves_what_the_input_does_not_name(bounds, wrapped, marks, expected):
    other = resource("ab", *marks, held_in=bounds[0] or "ab")
    old, new = (bound and resource(bound, kind="Namespace") for bound in bounds)
    risks = plan(other, other, bounds, [step(old, new, NAMESPACES, wrapped)])
    assert listed(risks) == expected
    assert risks.need_consent == bool(expected)


def test_a_removal_that_a_problem_puts_off_is_asked_about_now():
    old = resource("ab", held_in="ab")
    assert listed(plan(old, resource("ab"), (None, None))) == []
    assert listed(plan(old, resource("a"), (None, None))) == ["delete b"]


TYPO = resource("a", overrides=[{"clusterName": "z"}])
EDGE = resource("a", overrides=[{"clusterSelector": {"matchLabels": {"tier": "edge"}}}])


@pytest.mark.parametrize(
    ("old", "new", "kept", "problem", "asks"),
    [
        (None, resource("az"), (), "no member is called z", True),
        (None, resource({"env": "prdo"}), (), "env=prdo matches no member", True),
        (resource("az"), resource("az"), (), "no member is called z", True),
        (resource("az"), resource("az"), ("spec.placement",), "no member is called z", False),
        (resource("a"), TYPO, (), "in an override, no member is called z", True),
        (resource("a"), EDGE, (), "in an override, the selector tier=edge", True),
        (TYPO, TYPO, (), "in an override, no member is called z", False),
    ],
)
def test_what_matches_no_member(old, new, kept, problem, asks):
    risks = plan(old, new, steps=[step(old, new, kept=kept)])
    (said,) = risks.doubts + risks.warnings
    assert (problem in said, risks.need_consent) == (True, asks)


@pytest.mark.parametrize(
    ("edit", "asks"),
    [
        (step(None, resource("a")), False),
        (step(resource("a"), resource("a", PROTECTED, template={})), False),
        (step(resource("a"), resource("ab")), True),
        (step(resource("a", PROTECTED), resource("a")), True),
        (step(resource("a", RECREATE), resource("a", RECREATE, template={})), True),
        (step(None, resource("a", kind="Namespace"), NAMESPACES), True),
    ],
)
def test_without_the_rights_to_plan(edit, asks):
    assert guess_risks([edit], "forbidden").need_consent == asks
