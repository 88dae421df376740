"""Putting right the marks of a copy that is to go, so that its removal can be judged."""

import msgspec

from federation.api import markers
from federation.api.federated import State
from federation.controllers import metrics
from federation.controllers.sync.job import Job
from federation.controllers.sync.state import SOON, Outcome
from federation.kube.client import METADATA
from federation.objects import Json
from federation.plan.copy.observed import Copy, observe, read_live


def left_by_kubefed(job: Job, copy: Copy) -> bool:
    """KubeFed put this object here for this resource, and we have not yet adopted it."""
    adopting = job.hub.settings.config.sync_controller.adopt_resources == "Enabled"
    adopting &= job.entry.resource.metadata.annotations.get(markers.ADOPT) != "false"
    if not copy.from_kubefed or copy.labelled or copy.opted_out:
        return False
    if copy.stamp:
        # It was ours until KubeFed took over for a while, which drops our label but not our stamp.
        return job.may_delete(msgspec.structs.replace(copy, labelled=True))
    return adopting and job.slot.inherited


async def claim(job: Job, copy: Copy) -> Copy:
    job.failure = State.UPDATE_FAILED
    metadata = job.entry.resource.metadata
    stamp = markers.Stamp(job.hub.federation, metadata.uid, metadata.generation, "")
    marks = {"labels": {markers.MANAGED: "true"}, "annotations": {markers.STAMP: stamp.encode()}}
    answer = await _mark(job, copy, marks)
    metrics.ADOPTIONS.labels(job.member).inc()
    job.announce("AdoptInCluster", "adopted KubeFed's copy")
    claimed = observe(read_live(answer))
    if job.cache:
        job.cache.offer(claimed)
    return claimed


def is_hidden(job: Job, copy: Copy) -> bool:
    """A wrong shard label keeps a copy from our watch, and so the budget cannot count it."""
    return copy.has_shard and job.cache is not None and job.cached() is None


async def reveal(job: Job, copy: Copy) -> Outcome:
    job.failure = State.LABEL_REMOVAL_FAILED
    await _mark(job, copy, {"labels": {markers.SHARD: None}})
    return SOON


async def _mark(job: Job, copy: Copy, marks: Json) -> bytes:
    resource, patch = job.session.address(job.kind.target), {"metadata": copy.preconditions | marks}
    return await job.session.client.patch(resource, job.key, patch, accept=METADATA)
