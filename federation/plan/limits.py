"""The limits on a spec, checked before anything is selected or rendered."""

import msgspec

from federation.api.federated import Federated, Spec
from federation.api.selector import Selector
from federation.plan.errors import PlanError
from federation.plan.render.normalize import DEEPEST, check_depth
from federation.plan.render.work_limit import count_terms, count_values

MOST_VALUES = 200_000
MOST_SELECTOR_TERMS = 5_000
_SMALL_SPEC_BYTES = 20_000


def read_within_limits(resource: Federated) -> Spec:
    """Raises PlanError past a limit, and msgspec.ValidationError if the spec is malformed."""
    raw = bytes(resource.spec)
    # Most specs have too few brackets to be deep and too few bytes to be large.
    if raw.count(b"{") + raw.count(b"[") > DEEPEST or len(raw) > _SMALL_SPEC_BYTES:
        fields = msgspec.json.decode(raw)
        if count_values(fields) > MOST_VALUES:
            raise PlanError(f"the spec has more than {MOST_VALUES:,} values; split the object up")
        check_depth([fields])
    spec = resource.read_spec()
    if sum(map(count_terms, _selectors(spec))) > MOST_SELECTOR_TERMS:
        raise PlanError(
            f"the spec's selectors have more than {MOST_SELECTOR_TERMS:,} keys and values; "
            "give the members a label that groups them"
        )
    return spec


def _selectors(spec: Spec) -> list[Selector]:
    waves = spec.rollout.waves if spec.rollout else []
    found = [
        spec.placement.cluster_selector if spec.placement else None,
        *(override.cluster_selector for override in spec.overrides or ()),
        *(wave.cluster_selector for wave in waves),
    ]
    return [selector for selector in found if selector]
