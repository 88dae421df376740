"""A limit on the work of rendering one resource, for all its members together.

Planning blocks the event loop. Work is counted in steps rather than timed, so that a resource gets
the same result on every machine.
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
    """Fails the resource in every member, whereas a PlanError fails it in one."""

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
    """Counts the nested values. Deep ones count extra, as managedFields stores a path for each."""
    return sum(
        (1 + number // _LEVELS_PER_STEP) * sum(map(len, level))
        for number, level in enumerate(levels(value), depth)
    )


def count_terms(selector: Selector) -> int:
    """The number of keys and values in the selector."""
    expressions = selector.match_expressions or ()
    return 2 * len(selector.match_labels or ()) + sum(1 + len(e.values or ()) for e in expressions)


def steps_for(value: object, depth: int = 0) -> int:
    """The cost of one pass over a JSON value. Each `$` adds a step, as it may start a variable."""
    encoded = msgspec.json.encode(value)
    return count_values(value, depth) + encoded.count(b"$") + len(encoded) // _BYTES_PER_STEP
