"""What is done to one object in a member, and which checks come before a delete."""

import pytest

from federation.api import markers
from federation.api.federated import Cause, State
from federation.objects import CONFIG_MAPS, CRDS, NAMESPACES, Metadata
from federation.plan.copy.actions import (
    AcceptCopy,
    AwaitDeletion,
    ClaimCopy,
    CreateCopy,
    DeleteCopy,
    Guard,
    ReleaseCopy,
    ReleaseStray,
    RemovalInput,
    UpdateCopy,
    counted_as,
    final_removal,
    next_removal,
    next_write,
    recreation,
)
from federation.plan.intents import Hold, Release
from federation.plan.outcome import GONE, Outcome
from tests.unit.builders import CLAIMS, EDITED, ORDERED, STATEFUL_SETS, US, copy, stamp, write

BUDGET, ORDER, EMPTY, HOST = Guard
KUBEFEDS = copy(labelled=False, stamp=None, from_kubefed=True)


def inputs(target=CONFIG_MAPS, annotations=None, **facts):
    owner = Metadata("app", "shop", "owner", generation=2, annotations=annotations or {})
    return RemovalInput(US, target, owner, **facts)


def kind_of(action):
    if isinstance(action, Outcome):
        return GONE if action.gone else action.state
    return type(action)


@pytest.mark.parametrize(
    ("intent", "found", "intact", "ran", "expected"),
    [
        (write(), None, False, "", CreateCopy),
        (write("job"), None, False, "job", State.OK),
        (write("job"), None, False, "older", CreateCopy),
        (write(), copy(), True, "", AcceptCopy),
        (write(), copy(), False, "", UpdateCopy),
        (write(), copy(edits=(("f:data",),)), True, "", UpdateCopy),
        (write(), copy(stamp=stamp(hash="old")), True, "", UpdateCopy),
        (write(), copy(stamp=stamp(generation=3)), True, "", UpdateCopy),
        (write(), copy(opted_out=True), True, "", State.MANAGED_LABEL_FALSE),
        (write(), copy(stamp=stamp("them")), True, "", State.OTHER_FEDERATION),
        (write(adopt=False), KUBEFEDS, False, "", State.ALREADY_EXISTS),
        (write(), copy(terminating=True), True, "", State.CREATION_FAILED),
        (write("job"), copy(terminating=True, finished=True), True, "job", State.OK),
        (write("job"), copy(terminating=True), True, "job", State.CREATION_FAILED),
        (write(paused=True), None, False, "", State.PAUSED),
        (write(paused=True), copy(), False, "", State.PAUSED),
        (write(paused=True), KUBEFEDS, False, "", State.PAUSED),
        (write(paused=True), copy(), True, "", AcceptCopy),
    ],
)
def test_the_next_write(intent, found, intact, ran, expected):
    assert kind_of(next_write(intent, found, intact, ran)) == expected


@pytest.mark.parametrize(
    ("found", "adopt"), [(copy(), False), (KUBEFEDS, True), (copy(stamp=stamp(uid="old")), True)]
)
def test_an_update_adopts_what_was_not_written_for_this_owner(found, adopt):
    assert next_write(write(), found, False, "") == UpdateCopy(adopt)


NO_ADOPTION = {markers.ADOPT: "false"}
RELABELLED = copy(labelled=False, from_kubefed=True)


@pytest.mark.parametrize(
    ("intent", "found", "given", "expected"),
    [
        (EDITED, copy(), inputs(), DeleteCopy),
        (ORDERED, copy(stamp=stamp(generation=1)), inputs(), DeleteCopy),
        # Not ours.
        (ORDERED, copy(labelled=False), inputs(), GONE),
        (ORDERED, copy(stamp=None), inputs(), GONE),
        (ORDERED, copy(opted_out=True), inputs(), GONE),
        (ORDERED, copy(stamp=stamp("them")), inputs(), GONE),
        (Release(), copy(stamp=stamp("them")), inputs(), GONE),
        # Ours, but not this owner's to delete.
        (ORDERED, copy(stamp=stamp(uid="old")), inputs(), ReleaseStray),
        (ORDERED, copy(stamp=stamp(generation=3)), inputs(), ReleaseCopy),
        (EDITED, copy(stamp=stamp(generation=3)), inputs(), State.REMOVAL_HELD),
        (Release(), copy(), inputs(), ReleaseCopy),
        (Hold(State.PAUSED), copy(), inputs(), State.PAUSED),
        (Hold(State.PAUSED), copy(stamp=stamp(uid="old")), inputs(), State.PAUSED),
        (EDITED, copy(terminating=True), inputs(), AwaitDeletion),
        (ORDERED, copy(), inputs(NAMESPACES, hosts_own=True), ReleaseCopy),
        (ORDERED, copy(terminating=True), inputs(NAMESPACES, hosts_own=True), ReleaseCopy),
        # KubeFed's.
        (EDITED, KUBEFEDS, inputs(inherited=True), ClaimCopy),
        (EDITED, KUBEFEDS, inputs(), GONE),
        (EDITED, KUBEFEDS, inputs(annotations=NO_ADOPTION, inherited=True), GONE),
        (Hold(State.PAUSED), KUBEFEDS, inputs(inherited=True), State.PAUSED),
        (EDITED, copy(labelled=False, stamp=None), inputs(inherited=True), GONE),
        (EDITED, RELABELLED, inputs(), ClaimCopy),
        (EDITED, copy(labelled=False, from_kubefed=True, opted_out=True), inputs(), GONE),
        (
            EDITED,
            copy(labelled=False, from_kubefed=True, stamp=stamp("them")),
            inputs(inherited=True),
            GONE,
        ),
    ],
)
def test_the_next_removal(intent, found, given, expected):
    assert kind_of(next_removal(intent, found, given)) == expected


@pytest.mark.parametrize("found", [KUBEFEDS, RELABELLED, None])
@pytest.mark.parametrize("intent", [EDITED, ORDERED, Release()])
def test_a_claimed_or_unseen_copy_ends_as_one_of_ours_does(intent, found):
    given = inputs(inherited=True)
    assert final_removal(intent, found, given) == next_removal(intent, copy(), given)


@pytest.mark.parametrize(
    ("intent", "target", "guards"),
    [
        (ORDERED, CONFIG_MAPS, (BUDGET, ORDER)),
        (EDITED, CONFIG_MAPS, (BUDGET, ORDER, HOST)),
        (ORDERED, NAMESPACES, (BUDGET, ORDER, EMPTY)),
        (EDITED, NAMESPACES, (BUDGET, ORDER, EMPTY, HOST)),
        (EDITED, CRDS, (BUDGET, ORDER, EMPTY, HOST)),
    ],
)
def test_the_budget_is_asked_first_and_the_host_last(intent, target, guards):
    assert next_removal(intent, copy(), inputs(target)).guards == guards


@pytest.mark.parametrize(
    ("target", "relabelled", "rolling_back", "policy", "cause", "guards"),
    [
        (CONFIG_MAPS, False, False, "Background", Cause.RESOURCE_EDITED, (BUDGET,)),
        (CONFIG_MAPS, False, True, "Background", Cause.RESOURCE_EDITED, ()),
        (CONFIG_MAPS, True, True, "Background", Cause.MEMBER_LABELS, (BUDGET,)),
        (STATEFUL_SETS, True, False, "Orphan", Cause.MEMBER_LABELS, (BUDGET,)),
    ],
)
def test_only_a_rollback_recreates_outside_the_budget(
    target, relabelled, rolling_back, policy, cause, guards
):
    expected = DeleteCopy({"propagationPolicy": policy}, cause, guards, recreate=True)
    assert recreation(target, relabelled, rolling_back) == expected


@pytest.mark.parametrize(
    ("target", "takes_claims", "data"),
    [
        (CONFIG_MAPS, None, False),
        (CLAIMS, None, True),
        (STATEFUL_SETS, None, True),
        (STATEFUL_SETS, True, True),
        (STATEFUL_SETS, False, False),
    ],
)
def test_which_deletes_may_destroy_data(target, takes_claims, data):
    delete = next_removal(EDITED, copy(), inputs(target))
    assert counted_as(delete, "copy", inputs(target), takes_claims, False).data is data
