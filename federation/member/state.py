"""What a worker remembers about one copy. Only the methods here change it."""

from dataclasses import dataclass

from federation.api.federated import Health, RemovalHold, State
from federation.member.conflicts import ConflictBackoff
from federation.member.host import Assignment
from federation.plan.budget import Removal
from federation.plan.copy.observed import Copy
from federation.plan.holds import outlasts
from federation.plan.intents import Body, Remove, Write
from federation.plan.outcome import DONE, Outcome
from federation.plan.reports import CopyRecord

Labels = list[dict[str, str]]
"""A member's labels, under each of the names that it has joined with."""


@dataclass(slots=True)
class RemovalState:
    """How far the deletion of one copy has come."""

    hold: RemovalHold | None
    allowed: str = ""
    """The uid of the copy that the budget or an approval has let go."""
    recreation: Removal | None = None
    """Set while the intent can be met only by deleting the copy first."""
    takes_claims: bool | None = None
    """Whether a StatefulSet deletes its claims with it. None until it has been read."""
    waiting_since: float = 0

    def set_hold(self, hold: RemovalHold | None) -> None:
        self.hold = hold

    def allow(self, uid: str) -> None:
        self.hold, self.allowed = None, uid

    def finish(self) -> None:
        self.hold, self.allowed, self.recreation = None, "", None

    def set_recreation(self, removal: Removal | None) -> None:
        self.recreation = removal

    def set_takes_claims(self, takes_claims: bool) -> None:
        """A delete that was allowed as harmless is judged again if it would now take data."""
        if takes_claims and self.takes_claims is False:
            self.allowed = ""
        self.takes_claims = takes_claims

    def waited(self, now: float, restart: bool = False) -> float:
        """Seconds since the first call, or since the last restart."""
        if restart or not self.waiting_since:
            self.waiting_since = now
        return now - self.waiting_since


class CopyState:
    """Exists for as long as the member should have the copy, or may still have it."""

    __slots__ = (
        *("assignment", "intent", "outcome", "pending", "expected", "unrecorded", "inherited"),
        *("fingerprint", "version", "written", "labels", "takes_patches", "lost_create"),
        *("ran", "ran_in", "run_failed", "removal", "_backoff"),
    )

    def __init__(self, assignment: Assignment, record: CopyRecord) -> None:
        self.assignment = assignment
        self.intent = assignment.intent
        """Stays the same object while equal intents are assigned."""
        self.outcome, self.pending = record.outcome, True
        self.expected, self.inherited = record.expected, record.inherited
        self.unrecorded = record.unrecorded and not assignment.selected
        self.ran, self.ran_in, self.run_failed = record.ran, record.ran_in, record.run_failed

        # The copy and the member's labels, as they were when the copy was last known to be right.
        self.fingerprint, self.version = record.fingerprint, record.version
        self.written: Body | None = None
        self.labels: Labels | None = None

        self.takes_patches = True
        self.lost_create = False
        """A create went unanswered, so the copy may yet appear."""
        self.removal = RemovalState(record.hold)
        self._backoff: ConflictBackoff | None = None

    @property
    def gone(self) -> bool:
        return self.outcome is not None and self.outcome.gone

    def has_written(self, write: Write) -> bool:
        return self.written is not None and self.written.hash == write.body.hash

    def assign(self, assignment: Assignment, labels: Labels) -> bool:
        """Returns whether the intent has changed."""
        intent, hold = assignment.intent, self.removal.hold
        if changed := intent != self.intent:
            # What was allowed stays allowed only from one removal to the next.
            if not (isinstance(self.intent, Remove) and isinstance(intent, Remove)):
                self.removal = RemovalState(hold)
            self.intent, self.outcome, self.pending = intent, None, True
            self.removal.set_recreation(None)
        self.assignment = assignment
        self.unrecorded &= not assignment.selected
        if isinstance(intent, Write) and self.has_written(intent):
            self.labels = labels
        deleting = assignment.owner.metadata.deletion_timestamp is not None
        if hold and not outlasts(hold, intent, deleting, assignment.selected):
            self.removal.set_hold(None)
        return changed

    def recheck(self) -> None:
        self.pending = True

    def settle(self, outcome: Outcome) -> bool:
        """Returns whether the report has changed."""
        changed = self.pending or self.outcome != outcome
        self.outcome, self.pending = outcome, False
        if outcome is DONE:
            self.lost_create = False
        if outcome.state is State.OK:
            self.removal.finish()
        return changed

    def accept(self, write: Write, copy: Copy, labels: Labels | None) -> None:
        """The copy is right. `labels` is None if the intent may be out of date."""
        if self.fingerprint != copy.fingerprint:
            self.fingerprint, self.version = copy.fingerprint, copy.version
        self.written, self.ran, self.inherited = write.body, write.body.runs_once, False
        self.labels = self.labels if labels is None else labels
        self.observe(copy)

    def observe(self, copy: Copy) -> None:
        if copy.fingerprint == self.fingerprint:
            self.run_failed = copy.health is Health.FAILED

    def observe_deletion(self, copy: Copy) -> None:
        """`copy` is in its final state. A Job that was deleted unfinished is started again."""
        self.ran = self.ran if copy.finished else ""
        self.run_failed = copy.health is Health.FAILED

    def observe_identity(self, identity: str) -> None:
        """A Job that ran in another cluster of this name has yet to run in this one."""
        if identity and self.ran_in not in ("", identity):
            self.ran, self.written = "", None
        self.ran_in = identity or self.ran_in

    def forget_written(self, rerun: bool = False) -> None:
        """The next write will not count as a repair."""
        self.written, self.ran = None, "" if rerun else self.ran

    def expect_copy(self) -> None:
        self.expected = True

    def set_lost_create(self, lost: bool) -> None:
        self.lost_create = lost

    def stop_patching(self) -> None:
        self.takes_patches = False

    def backoff(self, write: Write, now: float) -> ConflictBackoff | None:
        """None unless this very content has been repaired lately."""
        found = self._backoff
        return (
            found if found and found.hash == write.stamp.hash and now < found.expires_at else None
        )

    def start_backoff(self, write: Write, now: float) -> ConflictBackoff:
        self._backoff = self.backoff(write, now) or ConflictBackoff(write.stamp.hash, now)
        return self._backoff

    @property
    def contested(self) -> list[tuple[str, str]]:
        in_conflict = self.outcome is not None and self.outcome.state is State.FIELD_CONFLICT
        return self._backoff.fields if self._backoff and in_conflict else []
