"""The status of a federated resource."""

import re
from collections.abc import Mapping

import msgspec

from federation.api.config import ConfigSpec
from federation.api.federated import (
    INHERITED,
    Condition,
    Health,
    MemberStatus,
    Reason,
    Schedule,
    Status,
)
from federation.api.rollout import Phase, RolloutStatus
from federation.api.typeconfig import TypeConfig
from federation.objects import Json, ResourceType
from federation.plan.decision import Decision, Problem
from federation.plan.reports import Report, health_of, state_of
from federation.plan.truncate import LONGEST_MESSAGE, short_list, stored_size, truncate

PROPAGATION = "Propagation"
READY = "Ready"
PAUSED = "Paused"

# Together well inside etcd's 1.5 MiB, however many members fail.
_ALL_MESSAGES = 100_000
_ALL_REMOTE_STATUS = 300_000

_RAW_GATE = "RawResourceStatusCollection"
_UNKNOWN_FIELD = re.compile(r"(\.[\w.\-]+): field not declared in schema")
_SAFE_PHRASES = ("exceeded quota", "cannot create resource", "cannot patch resource", "immutable")


def collects_raw_status(config: ConfigSpec, type_config: TypeConfig) -> bool:
    """Whether each copy's status is put into its resource's."""
    return type_config.spec.status_collection == "Enabled" and config.enabled(_RAW_GATE)


def service_status_type(config: ConfigSpec, type_config: TypeConfig) -> ResourceType | None:
    """Without raw collection, the status of a Service's copies goes into an object of its own."""
    spec = type_config.spec
    wanted = spec.status_collection == "Enabled" and type_config.metadata.name == "services"
    if wanted and spec.status_type and not config.enabled(_RAW_GATE):
        return spec.status_type.type
    return None


def collects_status(config: ConfigSpec, type_config: TypeConfig) -> bool:
    raw = collects_raw_status(config, type_config)
    return raw or service_status_type(config, type_config) is not None


def copy_status(report: Report) -> Json:
    status = msgspec.json.decode(report.copy.status) if report.copy and report.copy.status else None
    return status if isinstance(status, dict) else {}


def member_statuses(
    previous: Status,
    generation: int,
    decision: Decision,
    reports: Mapping[str, Report],
    with_raw_status: bool,
    now: float,
) -> list[MemberStatus]:
    """What a worker cannot tell yet, as just after a restart, is kept from `previous`."""
    stored, members = {member.name: member for member in previous.clusters}, []
    for name, report in reports.items():
        if not report.listed:
            continue
        before = stored.get(name) or MemberStatus(name)
        state, message = state_of(report, name in decision.behind)
        member = MemberStatus(name, state.value, message, ran=report.ran, hold=report.hold)
        member.ran_in = report.ran_in if report.ran else ""
        member.selected_by = INHERITED if report.inherited else ""
        if with_raw_status:
            known = report.synced or report.outage is not None
            member.remote_status = copy_status(report) or None if known else before.remote_status
        if decision.reports_health and name in decision.selected:
            current = report.outcome is not None and previous.observed_generation == generation
            kept = before.health if current and before.status == state else ""
            member.health = str(health_of(report, now) or kept or Health.PROGRESSING)
        members.append(member)
    return members


def summarize(
    previous: Status,
    generation: int,
    decision: Decision,
    entries: list[MemberStatus],
    now: str,
    rollout: RolloutStatus | None = None,
    schedule: Schedule | None = None,
) -> Status:
    """Equal to `previous` if nothing has changed, timestamps included."""
    entries = _within_limits(sorted(entries, key=lambda entry: entry.name))
    status = Status(generation, [], entries, decision.placement_digest, "", schedule, rollout)
    problem = decision.problem or _check_clusters(entries) or _pending_step(previous, status)
    status.conditions = [_condition(PROPAGATION, problem)]
    if decision.reports_health:
        ready = {e.name for e in entries if e.health == Health.READY and not e.status}
        status.ready_clusters = f"{len(ready & decision.selected)}/{len(decision.selected)}"
        status.conditions += _readiness(problem, entries, rollout)
    if decision.paused:
        status.conditions.append(Condition(PAUSED, "True", PAUSED))
    _set_timestamps(status, previous, now)
    return status


def _condition(type_: str, problem: Problem | None) -> Condition:
    if problem is None:
        return Condition(type_, "True")
    return Condition(type_, "False", problem.reason, truncate(problem.message))


def _pending_step(previous: Status, status: Status) -> Problem | None:
    """The members are told of a new schedule or rollout step only after this status is stored."""

    def steps(of: Status) -> tuple[object, ...]:
        state = of.rollout or RolloutStatus()
        return of.schedule, state.revision, [state.revision_in(c.name) for c in status.clusters]

    if steps(previous) == steps(status):
        return None
    return Problem(Reason.CHECK_CLUSTERS, "a change is on its way to the members")


def needs_replanning(previous: Status, status: Status) -> bool:
    def steps(of: Status) -> tuple[object, ...]:
        state = of.rollout or RolloutStatus()
        return of.schedule, state.revision, state.target, state.stable, state.members

    return steps(previous) != steps(status)


def _readiness(
    problem: Problem | None, entries: list[MemberStatus], rollout: RolloutStatus | None
) -> list[Condition]:
    """Ready, and Stalled where waiting will not help, as kstatus reads them."""
    failed = [entry.name for entry in entries if entry.health == Health.FAILED]
    unready = [entry.name for entry in entries if entry.health == Health.PROGRESSING]
    stalled = True
    if rollout and rollout.failed:
        reason, message = rollout.phase, rollout.message
    elif rollout and rollout.phase == Phase.PROGRESSING:
        reason, message, stalled = "RollingOut", rollout.message, False
    elif problem:
        reason, message, stalled = problem.reason, problem.message, False
    elif failed:
        reason, message = Health.FAILED, f"failed in {short_list(failed)}"
    elif unready:
        reason, message, stalled = (
            Health.PROGRESSING,
            f"not ready in {short_list(unready)}",
            False,
        )
    else:
        return [Condition(READY, "True", READY)]
    types = [(READY, "False"), ("Stalled" if stalled else "Reconciling", "True")]
    return [Condition(type_, value, str(reason), truncate(message)) for type_, value in types]


def _set_timestamps(status: Status, previous: Status, now: str) -> None:
    for condition in status.conditions:
        before = previous.condition(condition.type) or Condition(condition.type, "")
        turned = (condition.status, condition.reason) != (before.status, before.reason)
        condition.last_update_time = before.last_update_time
        condition.last_transition_time = now if turned else before.last_transition_time
    if status != previous:
        for condition in status.conditions:
            condition.last_update_time = now


def without_values(code: int, reason: str, message: str, fields: list[str]) -> str:
    """An API server's refusal of a Secret, whose text may quote what we sent."""
    fields = fields + _UNKNOWN_FIELD.findall(message)
    notes = [*dict.fromkeys(fields), *(phrase for phrase in _SAFE_PHRASES if phrase in message)]
    return f"{reason or 'Refused'} ({code}){': ' if notes else ''}{', '.join(notes)}"


def _check_clusters(entries: list[MemberStatus]) -> Problem | None:
    failing = [f"{entry.name}: {entry.status}" for entry in entries if entry.status]
    return Problem(Reason.CHECK_CLUSTERS, short_list(failing)) if failing else None


def _within_limits(entries: list[MemberStatus]) -> list[MemberStatus]:
    share = _ALL_MESSAGES // max(sum(bool(entry.message) for entry in entries), 1)
    remaining = _ALL_REMOTE_STATUS
    for entry in entries:
        entry.message = truncate(entry.message, min(share, LONGEST_MESSAGE))
        if entry.remote_status:
            remaining -= stored_size(entry.remote_status)
            if remaining < 0:
                entry.remote_status = None
    return entries
