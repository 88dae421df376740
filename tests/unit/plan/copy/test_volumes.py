"""Which deletions a command warns about."""

import pytest

from federation.objects import CONFIG_MAPS
from federation.plan.copy.volumes import may_hold_data
from tests.unit.builders import CLAIMS, STATEFUL_SETS, federated

POLICY = "persistentVolumeClaimRetentionPolicy"


def with_policy(**policy):
    return {"spec": {POLICY: policy}}


def operation(path, value):
    return {"overrides": [{"clusterOverrides": [{"path": f"/spec/{path}", "value": value}]}]}


@pytest.mark.parametrize(
    ("target", "spec", "data"),
    [
        (CLAIMS, {}, True),
        (CONFIG_MAPS, {"template": with_policy(whenDeleted="Delete")}, False),
        (STATEFUL_SETS, {"template": with_policy(whenDeleted="Delete")}, True),
        (
            STATEFUL_SETS,
            {"template": with_policy(whenDeleted="Retain", whenScaled="Delete")},
            False,
        ),
        (STATEFUL_SETS, {"overrides": [{"merge": with_policy(whenDeleted="Delete")}]}, True),
        (STATEFUL_SETS, operation(f"{POLICY}/whenDeleted", "Delete"), True),
        (STATEFUL_SETS, operation(POLICY, {"whenDeleted": "Delete"}), True),
        (STATEFUL_SETS, operation(f"{POLICY}/whenScaled", "Delete"), False),
    ],
)
def test_a_stateful_set_counts_only_if_it_may_take_its_claims(target, spec, data):
    assert may_hold_data(target, federated(spec)) is data
