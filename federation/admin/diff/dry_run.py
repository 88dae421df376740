"""Asks a member what a write would make of an object."""

from copy import deepcopy

import msgspec

from federation.api import markers
from federation.kube.client import Client
from federation.kube.errors import ApiError
from federation.objects import Json, ResourceType
from federation.plan.copy.managed_fields import take_over
from federation.plan.copy.observed import Copy, read_live
from federation.plan.copy.prune import prune
from federation.plan.intents import Write
from federation.plan.render.merge import Schema, merge, schema_of
from federation.plan.wrap.portable import map_at

_DRY_RUN = {"dryRun": "All"}


async def dry_run_update(client: Client, write: Write, before: Json, copy: Copy) -> Json:
    """The controller takes fields over and then applies, but dry runs cannot be chained.
    So we prune what the apply would prune, and a dry-run PUT adds the server's defaults."""
    type_, key = write.body.type, write.body.key
    wanted = write.document()
    owned = before
    if not before["metadata"].get("managedFields"):
        identity = {name: wanted[name] for name in ("apiVersion", "kind")}
        owned = await dry_run_apply(client, write, identity | {"metadata": {"name": key[1]}})
    managers = read_live(msgspec.json.encode(owned)).metadata.managed_fields
    taken = take_over(managers, wanted, copy.stamp is None)
    sent = write.document()
    sent["metadata"] |= copy.preconditions
    if copy.owned.replicas and not write.body.sets_replicas:
        sent["spec"] = map_at(sent, "spec") | {"replicas": before["spec"]["replicas"]}
    if taken is None:
        return await dry_run_apply(client, write, sent)
    try:
        merged = await dry_run_apply(client, write, sent)
    except ApiError as error:
        # The new fields may be invalid only beside the old, as a valueFrom is beside a value.
        if error.code != 422 or not (schema := await read_schema(client, type_)):
            raise
        merged = merge(deepcopy(before), sent, schema)
    prune(merged, wanted, taken)
    body = msgspec.json.encode(merged)
    answer = await client.request("PUT", type_.path(*key), _DRY_RUN, body)
    return msgspec.json.decode(answer, type=Json)


async def dry_run_new_copy(client: Client, write: Write) -> Json:
    """Dry-runs a create under a generated name, to get the member's defaults."""
    body = write.document(creating=True)
    body["metadata"]["generateName"] = body["metadata"].pop("name")
    answer = await client.create(write.body.type, write.body.key[0], body, _DRY_RUN)
    return msgspec.json.decode(answer, type=Json)


async def dry_run_apply(client: Client, write: Write, body: Json) -> Json:
    answer = await client.apply(
        write.body.type, write.body.key, body, markers.FIELD_MANAGER, True, _DRY_RUN
    )
    return msgspec.json.decode(answer, type=Json)


async def read_schema(client: Client, type_: ResourceType) -> Schema | None:
    group = type_.path().removesuffix(f"/{type_.plural}")
    try:
        return schema_of(await client.request("GET", f"/openapi/v3{group}"), type_)
    except ApiError:
        return None
