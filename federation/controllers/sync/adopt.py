"""Becoming the owner of an object's fields, without changing the object."""

from federation.api.markers import FIELD_MANAGER
from federation.controllers.sync.job import Job
from federation.kube.client import METADATA
from federation.objects import Json
from federation.plan.copy.managed_fields import take_over
from federation.plan.copy.observed import Copy, LiveObject, observe, read_live
from federation.plan.intents import Write


async def take_ownership(job: Job, intent: Write, live: LiveObject) -> Copy:
    """Prepares for a forced apply. Each step holds only if nobody has written since the last."""
    client, resource = job.session.client, intent.body.type
    copy = observe(live)
    if not live.metadata.managed_fields:
        # An empty apply makes the server list every field, under `before-first-apply`.
        empty: Json = {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {"name": job.key[1], **copy.preconditions},
        }
        live = read_live(
            await client.apply(resource, job.key, empty, FIELD_MANAGER, accept=METADATA)
        )
        copy = observe(live)
    managers = take_over(live.metadata.managed_fields, intent.document(), copy.stamp is None)
    if managers is None:
        return copy
    patch = {"metadata": {**copy.preconditions, "managedFields": managers}}
    return observe(read_live(await client.patch(resource, job.key, patch, accept=METADATA)))
