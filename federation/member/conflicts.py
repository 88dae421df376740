"""Slows down the repairs of a copy while another controller keeps undoing them."""

from dataclasses import dataclass, field

from federation.api.federated import State
from federation.plan.copy.fieldsets import format_path
from federation.plan.copy.managed_fields import conflicting_fields, user_tool_fields
from federation.plan.copy.observed import LiveObject
from federation.plan.intents import Write
from federation.plan.outcome import DONE, Outcome

_FREE_REPAIRS = 5
_QUIET_SECONDS = 30
_LONGEST_BACKOFF = 300
_MOST_FIELDS_NAMED = 3


@dataclass(slots=True)
class ConflictBackoff:
    """The recent repairs of one copy. Five are made at once, and then the wait doubles."""

    hash: str
    """Of the rendered copy. An edit starts the count again."""
    repaired_at: float
    repairs: int = 0
    cause: str = ""
    fields: list[tuple[str, str]] = field(default_factory=list)
    """The fields that were changed last, each with the manager that changed it."""

    @property
    def is_conflict(self) -> bool:
        return self.repairs >= _FREE_REPAIRS

    @property
    def next_repair(self) -> float:
        wait = min(2.0 ** min(self.repairs - _FREE_REPAIRS, 20), _LONGEST_BACKOFF)
        return self.repaired_at + (wait if self.is_conflict else 0)

    @property
    def expires_at(self) -> float:
        return self.next_repair + _QUIET_SECONDS

    def repaired(self, now: float) -> None:
        self.repairs, self.repaired_at = self.repairs + 1, now

    def before_repair(self, intent: Write, live: LiveObject | None, now: float) -> Outcome | None:
        """None if the changed or missing copy may be repaired now."""
        if live is None:
            self.fields = []
            self.cause = "the copy keeps being deleted or unlabelled; stop whatever does"
        else:
            managers = live.metadata.managed_fields
            taken = conflicting_fields(managers, intent.document()) or user_tool_fields(managers)
            self.fields = sorted((format_path(p), by) for p, by in taken.items())[
                :_MOST_FIELDS_NAMED
            ]
            changes = "; ".join(f"{by} keeps changing {name}" for name, by in self.fields)
            cause = changes or "a field of the copy keeps being removed"
            self.cause = f"{cause}; stop that, or make the template agree"
        if now >= self.next_repair:
            return None
        return Outcome(State.FIELD_CONFLICT, self.cause, recheck_in=self.next_repair - now)

    def while_in_step(self, now: float) -> Outcome:
        """A conflict stays in status until the copy has been left alone for a while."""
        if not self.is_conflict:
            return DONE
        return Outcome(State.FIELD_CONFLICT, self.cause, recheck_in=self.expires_at - now)
