"""What a member's worker says about one copy, and what the host concludes from it."""

from collections.abc import Iterable, Sequence

import msgspec

from federation.api.federated import Health, RemovalHold, State
from federation.plan.copy.observed import Copy
from federation.plan.intents import Hold, Intent, Write
from federation.plan.outcome import Outcome

_UNRENDERABLE = State.APPLY_OVERRIDES_FAILED, State.COMPUTE_RESOURCE_FAILED


class CopyRecord(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """The part of a report that the host stores, and that a worker starts from."""

    outcome: Outcome | None = None
    """The latest for the current intent."""
    expected: bool = True
    """False if nothing suggests that the member has a copy, and we are only making sure."""
    unrecorded: bool = False
    """The copy turned up without a record, and the member has not been selected since."""
    inherited: bool = False
    """KubeFed may have left a copy here that we have not stamped."""
    hold: RemovalHold | None = None
    ran: str = ""
    ran_in: str = ""
    run_failed: bool = False
    """Which run-once Job was started, in which cluster, and whether it was seen to fail."""
    fingerprint: str = ""
    version: str = ""


UNRECORDED = CopyRecord(unrecorded=True)
UNEXPECTED = CopyRecord(expected=False)


class Report(CopyRecord, frozen=True, gc=False, kw_only=True):
    intent: Intent
    pending: bool = False
    """The worker has yet to look at the copy, or to look again."""
    contested: Sequence[tuple[str, str]] = ()
    """The fields that another manager keeps changing, each with that manager."""
    copy: Copy | None = None
    """From the member's cache."""
    synced: bool = False
    """Whether that cache is complete."""
    awaits_operator: bool = False
    """The type is custom and has a status, which some operator should fill in."""
    outage: str | None = None
    """Why the member is not ready, if it is not."""
    missed_probes: int = 0

    @property
    def gone(self) -> bool:
        return self.outcome is not None and self.outcome.gone

    @property
    def listed(self) -> bool:
        """Whether the owner's status names this member."""
        return self.expected and not self.gone


def state_of(report: Report, behind: bool) -> tuple[State, str]:
    """`behind`: a rollout keeps the member on another revision than the one asked for."""
    intent, outcome = report.intent, report.outcome
    if isinstance(intent, Hold):
        return intent.state, intent.message
    writing = isinstance(intent, Write)
    if report.outage is not None:
        advice = "" if writing else "; it may hold a copy, so bring it back or unjoin it"
        return State.CLUSTER_NOT_READY, report.outage + advice
    if outcome is None:
        return State.PROPAGATING if writing else State.WAITING_FOR_REMOVAL, ""
    if outcome.state in (State.OK, State.WAITING_FOR_ROLLOUT):
        return State.WAITING_FOR_ROLLOUT if behind else State.OK, ""
    return outcome.state, outcome.message


def health_of(report: Report, now: float) -> Health | None:
    """The health of what the member was told to run, or None if we cannot tell yet."""
    if isinstance(report.intent, Hold):
        return Health.FAILED if report.intent.state in _UNRENDERABLE else Health.PROGRESSING
    if report.outage is not None:
        return Health.PROGRESSING
    if report.pending or report.outcome is None:
        return None
    if report.outcome.state is not State.OK:
        return Health.PROGRESSING
    if not report.synced:
        return None
    copy = report.copy
    if copy is None and report.ran:
        # The Job has finished and deleted itself.
        return Health.FAILED if report.run_failed else Health.READY
    # The cache may still show the copy from before our write.
    if copy is None or copy.fingerprint != report.fingerprint or now < copy.failed_from:
        return Health.PROGRESSING
    return copy.health or (Health.PROGRESSING if report.awaits_operator else Health.READY)


def evidence_of(report: Report, now: float) -> Health | None:
    """For a rollout. A member that hangs looks healthy in the cache until enough probes fail."""
    health = health_of(report, now)
    return None if health is Health.READY and report.missed_probes else health


def all_removed(reports: Iterable[Report]) -> bool:
    """Whether a deleted owner may lose its finalizer.

    A member that we cannot ask is waited for only if it is expected to have a copy.
    """
    return all(
        each.gone
        or (not each.expected and (each.outage is not None or isinstance(each.intent, Hold)))
        for each in reports
    )
