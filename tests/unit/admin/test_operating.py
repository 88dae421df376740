"""The reasoning behind status, approve and doctor."""

import asyncio
import json
from base64 import urlsafe_b64encode

import msgspec
import pytest

from federation.admin.doctor.members import expiry_problem
from federation.admin.host import TypedResource, in_parallel
from federation.admin.host.selection import split_names
from federation.admin.removals.approve import CopyStatus, held_set
from federation.api.cluster import Cluster, Secret
from federation.api.federated import Cause, MemberStatus, RemovalHold, State, read_federated
from federation.api.typeconfig import type_config_for
from federation.clusters.renewal import TOKEN_TTL
from federation.errors import UserError
from federation.objects import CONFIG_MAPS, Metadata
from federation.plan.copy.actions import DeleteCopy
from federation.plan.decision import PlanInput
from federation.plan.explain import explain
from federation.plan.intents import Write
from federation.plan.outcome import Outcome
from federation.plan.placement.selection import ClusterInfo

ALL = {"clusterSelector": {}}
DAY = 86400


def resource(placement=ALL, generation=1, **status):
    metadata = {"name": "app", "namespace": "shop", "generation": generation}
    spec = {"template": {}, "placement": placement}
    return read_federated(
        msgspec.json.encode({"metadata": metadata, "spec": spec, "status": status})
    )


def needing(operator, *values, key="region"):
    term = {"key": key, "operator": operator, "values": values}
    return {"clusterSelector": {"matchExpressions": [term]}}


@pytest.mark.parametrize(
    ("words", "pairs"),
    [
        ("", []),
        ("cm", [("cm", "")]),
        ("cm a b a", [("cm", "a"), ("cm", "b")]),
        ("cm,deploy", [("cm", ""), ("deploy", "")]),
        ("cm/a deploy/b", [("cm", "a"), ("deploy", "b")]),
    ],
)
def test_resources_are_named_as_for_kubectl(words, pairs):
    assert split_names(words.split()) == pairs


@pytest.mark.parametrize("words", [["cm/"], ["cm/a", "b"], ["cm", "cm/a"], ["cm/a/b"], ["cm", ""]])
def test_an_empty_or_muddled_name_never_means_all(words):
    with pytest.raises(UserError, match="KIND/NAME"):
        split_names(words)


@pytest.mark.parametrize(
    ("placement", "namespace", "cluster", "selected", "reason"),
    [
        (ALL, ALL, {}, True, "matches the empty selector"),
        (None, ALL, {}, False, "no clusters and no selector"),
        ({"clusters": [{"name": "a"}]}, ALL, {}, True, "listed in placement.clusters"),
        ({"clusters": []} | ALL, ALL, {}, False, "not listed in placement.clusters, which beats"),
        (needing("In", "eu", "us"), ALL, {}, True, "matches region in (eu,us)"),
        (needing("NotIn", "eu"), ALL, {}, False, "needs region notin (eu), has region=eu"),
        (needing("Exists", key="gpu"), ALL, {}, False, "needs gpu, has no label gpu"),
        (needing("Near", "eu"), ALL, {}, False, "ComputePlacementFailed"),
        (ALL, needing("In", "us"), {}, False, "FederatedNamespace: needs region=us, has region=eu"),
        (ALL, None, {}, False, "NamespaceNotFederated"),
        (ALL, ALL, {"draining": True}, False, "drained"),
        (ALL, ALL, {"namespace": "other"}, False, "limited to namespace other"),
        ({"clusters": [{"name": "b"}]}, ALL, {"same_as": "b"}, True, "the same cluster as b"),
    ],
)
def test_each_reason_for_a_placement(placement, namespace, cluster, selected, reason):
    clusters = {"a": ClusterInfo("a", {"region": "eu"}, **cluster), "b": ClusterInfo("b")}
    inputs = PlanInput("", CONFIG_MAPS, clusters, None, namespace and resource(namespace))
    explanation = explain(resource(placement), inputs)["a"]
    assert explanation.selected == selected and reason in explanation.reason


def test_a_misspelt_member_is_pointed_out():
    inputs = PlanInput("", CONFIG_MAPS, {}, None, resource())
    explanations = explain(resource({"clusters": [{"name": "pariss"}]}), inputs)
    assert "no such member" in explanations["pariss"].reason


HELD = RemovalHold(Cause.DRAIN, "token")


def copy_status(state=State.REMOVAL_HELD, message="", intent=None, generation=1, hold=HELD):
    owner = TypedResource(
        type_config_for(CONFIG_MAPS), resource(ALL, generation, observedGeneration=1)
    )
    entry = MemberStatus("a", state, message, hold=hold)
    return CopyStatus(owner, entry, intent or DeleteCopy({}, Cause.DRAIN, ()))


@pytest.mark.parametrize(
    ("others", "count", "known"),
    [
        pytest.param([], 1, True, id="all agree"),
        pytest.param([], 2, False, id="a resource has yet to say so"),
        pytest.param([copy_status()], 1, False, id="the member has yet to count it"),
        pytest.param([copy_status(State.OK, hold=None)], 1, False, id="another removal is planned"),
        pytest.param(
            [copy_status(State.WAITING_FOR_REMOVAL, hold=None)],
            1,
            False,
            id="another is not judged",
        ),
        pytest.param([copy_status(intent=Write(None, None))], 2, False, id="one was called off"),
        pytest.param([copy_status(generation=2)], 2, False, id="one was edited"),
        pytest.param([copy_status(intent=Outcome(State.HELD), hold=None)], 1, True, id="protected"),
        pytest.param(
            [copy_status(State.WAITING_FOR_REMOVAL, "finalizer", hold=None)],
            1,
            True,
            id="let go earlier",
        ),
    ],
)
def test_a_token_is_matched_to_a_set_only_when_all_agree(others, count, known):
    spec = {"apiEndpoint": "", "secretRef": {"name": ""}}
    status = {"heldRemovals": {"count": count, "token": "t"}}
    cluster = msgspec.convert({"metadata": {}, "spec": spec, "status": status}, Cluster)
    first = copy_status()
    assert held_set(cluster, [first, *others]) == ([first] if known else None)


@pytest.mark.parametrize(
    ("issued", "expires", "renewed", "explanation"),
    [
        (-1, None, False, None),
        (-1, 15, False, None),
        (-1, 13, False, "expire at"),
        (-2, -1, True, "expired at"),
        (-0.2, 0.8, True, None),
        (-0.8, 0.2, True, "overdue"),
    ],
)
def test_expiry_is_news_unless_the_token_is_being_renewed(issued, expires, renewed, explanation):
    now = 20000 * DAY
    claims = {"sub": "system:serviceaccount:a:b", "iat": now + issued * DAY}
    claims["exp"] = expires and now + expires * DAY
    token = b"x.%b.x" % urlsafe_b64encode(json.dumps(claims).encode()).rstrip(b"=")
    secret = Secret(Metadata(annotations={TOKEN_TTL: "24h"} if renewed else {}), {"token": token})
    expiry = expiry_problem(secret, now)
    assert explanation in expiry[1] if explanation else expiry is None


def test_a_failure_among_parallel_requests_can_be_caught_and_blamed_on_its_member():
    async def request(number):
        if number == 3:
            raise UserError("cannot reach it")
        await asyncio.Event().wait()

    with pytest.raises(UserError, match="cannot reach it"):
        asyncio.run(in_parallel(request, range(20)))
