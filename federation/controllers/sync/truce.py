"""Holding repairs back while another controller fights us over a copy."""

import time

from federation.api.federated import State
from federation.controllers import metrics
from federation.controllers.sync.fight import Fight
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import DONE, Outcome
from federation.plan.copy.fieldsets import spell
from federation.plan.copy.managed_fields import added, contested
from federation.plan.copy.observed import LiveObject
from federation.plan.intents import Write

_MOST_NAMED = 3


def is_peaceful(job: Job, intent: Write) -> bool:
    return _ongoing(job, intent) is None


def before_recreating(job: Job, intent: Write) -> Outcome | None:
    """None if the missing copy may be created again now."""
    return _truce(job, intent, [], "the copy keeps being deleted or unlabelled; stop whatever does")


def before_repairing(job: Job, intent: Write, live: LiveObject) -> Outcome | None:
    """None if the changed copy may be put right now."""
    managers, wanted = live.metadata.managed_fields, intent.document()
    taken = contested(managers, wanted) or added(managers)
    fields = sorted((spell(path), manager) for path, manager in taken.items())[:_MOST_NAMED]
    changes = "; ".join(f"{manager} keeps changing {field}" for field, manager in fields)
    cause = changes or "a field of the copy keeps being removed"
    return _truce(job, intent, fields, f"{cause}; stop that, or make the template agree")


def after_repair(job: Job, intent: Write) -> None:
    fight = job.slot.fight = job.slot.fight or Fight(intent.stamp.hash)
    fight.repaired(time.monotonic())
    if fight.raging:
        metrics.FIELD_CONFLICTS.labels(job.member).inc()


def verdict(job: Job, intent: Write) -> Outcome:
    """For a copy that is right just now. A fight stays in status until it has been quiet."""
    fight = _ongoing(job, intent)
    if fight is None or not fight.raging:
        return DONE
    return Outcome(State.FIELD_CONFLICT, fight.cause, recheck_in=fight.over_at - time.monotonic())


def _ongoing(job: Job, intent: Write) -> Fight | None:
    fight = job.slot.fight
    if fight and (fight.hash != intent.stamp.hash or fight.over_at <= time.monotonic()):
        job.slot.fight = None
    return job.slot.fight


def _truce(job: Job, intent: Write, fields: list[tuple[str, str]], cause: str) -> Outcome | None:
    now = time.monotonic()
    fight = job.slot.fight = _ongoing(job, intent) or Fight(intent.stamp.hash, repaired_at=now)
    fight.fields, fight.cause = fields, cause
    if now >= fight.next_repair:
        return None
    return Outcome(State.FIELD_CONFLICT, cause, recheck_in=fight.next_repair - now)
