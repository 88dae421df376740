"""A limit on the work of rendering one resource, for all its members together.

Planning holds the event loop. Work is counted, not timed, so that a resource gets the same verdict
on every machine.
"""

import msgspec

from federation.api.selector import Selector
from federation.objects import levels

MOST_STEPS = 500_000
_LEVELS_PER_STEP = 10
_BYTES_PER_STEP = 256
# Text that Python code builds costs more than text that is only copied and hashed.
_BUILT_BYTES_PER_STEP = 32


class TooMuchWork(Exception):
    """It stops the whole resource, whereas a PlanError stops one member."""

    def __init__(self) -> None:
        super().__init__(
            f"rendering its copies takes more than the limit of {MOST_STEPS:,} steps; "
            "move what differs between members into a smaller resource, or use fewer overrides"
        )


class WorkLimit:
    def __init__(self) -> None:
        self.spent = 0

    def check(self, steps: int) -> None:
        if self.spent + steps > MOST_STEPS:
            raise TooMuchWork

    def spend(self, steps: int) -> None:
        self.check(steps)
        self.spent += steps

    def spend_on(self, text: str) -> str:
        """Counts text that has just been built, and returns it."""
        if len(text) >= _BUILT_BYTES_PER_STEP:
            self.spend(len(text) // _BUILT_BYTES_PER_STEP)
        return text


def count_values(value: object, depth: int = 0) -> int:
    """For a value at this depth. Deep ones count more, as managedFields has a path for each."""
    return sum(
        (1 + number // _LEVELS_PER_STEP) * sum(map(len, level))
        for number, level in enumerate(levels(value), depth)
    )


def count_terms(selector: Selector) -> int:
    """Its keys and values."""
    expressions = selector.match_expressions or ()
    return 2 * len(selector.match_labels or ()) + sum(1 + len(e.values or ()) for e in expressions)


def steps_for(value: object, depth: int = 0) -> int:
    """For one pass over a JSON value. Any `$` may start a variable, which is expanded by itself."""
    encoded = msgspec.json.encode(value)
    return count_values(value, depth) + encoded.count(b"$") + len(encoded) // _BYTES_PER_STEP
