"""Makes us the manager of an object's fields, without changing their values."""

from federation.api.federated import State
from federation.api.markers import FIELD_MANAGER
from federation.kube.client import METADATA
from federation.member.context import CopyContext
from federation.member.failures import failing_as
from federation.objects import Json
from federation.plan.copy.managed_fields import take_over
from federation.plan.copy.observed import Copy, LiveObject, observe, read_live
from federation.plan.intents import Write


async def take_ownership(ctx: CopyContext, intent: Write, live: LiveObject) -> Copy:
    """Prepares for a forced apply. Each step fails if somebody has written since the last."""
    client, type_, key = ctx.cache.client, intent.body.type, ctx.id.key
    copy = observe(live)
    with failing_as(State.UPDATE_FAILED):
        if not live.metadata.managed_fields:
            # An empty apply makes the server list every field, under `before-first-apply`.
            metadata = {"name": key[1], **copy.preconditions}
            empty: Json = {
                "apiVersion": type_.api_version,
                "kind": type_.kind,
                "metadata": metadata,
            }
            live = read_live(await client.apply(type_, key, empty, FIELD_MANAGER, accept=METADATA))
            copy = observe(live)
        managers = take_over(live.metadata.managed_fields, intent.document(), copy.stamp is None)
        if managers is None:
            return copy
        patch = {"metadata": {**copy.preconditions, "managedFields": managers}}
        return observe(read_live(await client.patch(type_, key, patch, accept=METADATA)))
