"""What the host concludes from the workers' reports."""

import pytest

from federation.api.federated import Health, State
from federation.plan.intents import Hold
from federation.plan.outcome import DONE, GONE, Outcome
from federation.plan.reports import Report, all_removed, evidence_of, state_of
from tests.unit.builders import ORDERED, copy, write

HELD = Hold(State.REMOVAL_HELD)


@pytest.mark.parametrize(
    ("fields", "removed"),
    [
        ({"outcome": GONE}, True),
        ({"outcome": GONE, "outage": "down"}, True),
        ({}, False),
        ({"outcome": DONE}, False),
        ({"outcome": Outcome(State.WAITING_FOR_REMOVAL)}, False),
        ({"outcome": Outcome(State.DELETION_FAILED)}, False),
        ({"outage": "down"}, False),
        ({"outage": ""}, False),
        ({"intent": HELD}, False),
        # Nothing suggests a copy there, so we ask if we can, and otherwise go on.
        ({"expected": False}, False),
        ({"expected": False, "outage": ""}, True),
        ({"expected": False, "intent": HELD}, True),
    ],
)
def test_a_finalizer_goes_only_after_the_last_copy(fields, removed):
    others = [Report(intent=ORDERED, outcome=GONE)]
    assert all_removed([*others, Report(**{"intent": ORDERED} | fields)]) is removed


@pytest.mark.parametrize(
    ("fields", "behind", "state"),
    [
        ({}, False, State.PROPAGATING),
        ({"intent": ORDERED}, False, State.WAITING_FOR_REMOVAL),
        ({"outcome": DONE}, False, State.OK),
        ({"outcome": DONE}, True, State.WAITING_FOR_ROLLOUT),
        ({"outcome": Outcome(State.WAITING_FOR_ROLLOUT)}, False, State.OK),
        ({"outcome": Outcome(State.UPDATE_FAILED)}, True, State.UPDATE_FAILED),
        ({"outcome": DONE, "outage": "down"}, False, State.CLUSTER_NOT_READY),
        ({"intent": HELD, "outage": "down"}, False, State.REMOVAL_HELD),
    ],
)
def test_the_state_in_status(fields, behind, state):
    assert state_of(Report(**{"intent": write()} | fields), behind)[0] is state


@pytest.mark.parametrize(
    ("fields", "health"),
    [
        ({}, Health.READY),
        ({"missed_probes": 1}, None),
        ({"pending": True}, None),
        ({"synced": False}, None),
        ({"outage": "down"}, Health.PROGRESSING),
        ({"outcome": Outcome(State.UPDATE_FAILED)}, Health.PROGRESSING),
        ({"fingerprint": "after our write"}, Health.PROGRESSING),
        ({"intent": Hold(State.APPLY_OVERRIDES_FAILED)}, Health.FAILED),
        ({"copy": copy(health=Health.FAILED, failed_from=99), "missed_probes": 1}, Health.FAILED),
        ({"copy": copy(health=Health.FAILED, failed_from=101)}, Health.PROGRESSING),
        ({"copy": copy(health=None)}, Health.READY),
        ({"copy": copy(health=None), "awaits_operator": True}, Health.PROGRESSING),
        ({"copy": None}, Health.PROGRESSING),
        ({"copy": None, "ran": "job"}, Health.READY),
        ({"copy": None, "ran": "job", "run_failed": True}, Health.FAILED),
    ],
)
def test_what_counts_as_evidence_for_a_rollout(fields, health):
    in_step = {"intent": write(), "outcome": DONE, "synced": True, "copy": copy()}
    assert evidence_of(Report(**in_step | fields), now=100) is health
