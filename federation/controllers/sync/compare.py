"""While paused: says how a copy differs from its intent, and writes nothing."""

from federation.api.federated import State
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import DONE, Outcome
from federation.plan.copy.observed import has_desired_hash, is_intact, observe, read_live
from federation.plan.intents import Write


async def compare(job: Job, intent: Write) -> Outcome:
    if lack := job.session.catalog.lacks(intent.body.type):
        return Outcome(lack.state, lack.message, retry=True)
    copy, slot = job.cached(), job.slot
    if copy and has_desired_hash(copy, intent) and copy.fingerprint == slot.fingerprint:
        return DONE
    raw = await job.session.client.get(intent.body.type, job.key)
    if raw is None:
        has_run = intent.body.runs_once and slot.ran == intent.body.runs_once
        return DONE if has_run else _paused("the copy is missing")
    copy = observe(read_live(raw))
    if copy.stamp is None or copy.stamp.hash != intent.stamp.hash:
        return _paused("the copy is out of date")
    if not (has_desired_hash(copy, intent) and is_intact(copy, raw, intent)):
        return _paused("the copy has drifted")
    slot.fingerprint = copy.fingerprint
    return DONE


def _paused(finding: str) -> Outcome:
    return Outcome(State.PAUSED, f"{finding}, and waits for `federation rollout resume`")
