"""Previews the changes in one member. Every request here is a read or a dry run."""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import msgspec

from federation.admin.diff.budget import would_be_held
from federation.admin.diff.changes import Action, Change, compare, former_owner
from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.host import Host, HostCache, in_parallel
from federation.admin.members.clients import MemberClient
from federation.api import markers
from federation.api.federated import Cause, MemberStatus
from federation.kube.client import METADATA, Client
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import ApiError
from federation.member.failures import describe
from federation.objects import NAMESPACES, SECRETS, Json, Object, ResourceType
from federation.plan.budget import Removal
from federation.plan.copy.contents import is_container
from federation.plan.copy.managed_fields import take_over
from federation.plan.copy.observed import (
    Copy,
    has_desired_hash,
    is_intact,
    is_ours,
    may_delete,
    observe,
    read_live,
    refusal,
)
from federation.plan.copy.prune import prune
from federation.plan.copy.recreate import may_recreate
from federation.plan.copy.volumes import STATEFUL_SETS, VOLUME_TYPES, StatefulSet
from federation.plan.decision import Decision
from federation.plan.intents import Hold, Intent, Release, Remove, Write
from federation.plan.names import copy_key, is_namespace
from federation.plan.render.merge import Schema, merge, schema_of
from federation.plan.wrap.portable import map_at, template_of

_DRY_RUN = {"dryRun": "All"}
_ATTEMPTS = 3
_WRITES = Action.CREATE, Action.ADOPT, Action.CHANGE


@dataclass(frozen=True)
class MemberDiffItem:
    source: DiffItem
    decision: Decision
    intent: Intent
    when: str
    """When the change would happen. Empty means at once."""

    def change(self, action: Action, remark: str = "", lines: tuple[str, ...] = ()) -> Change:
        target, remark = self.source.target, _joined(remark, self.when)
        return Change(
            action, target.kind, *copy_key(self.source.resource.key, target), remark, lines
        )


async def preview(
    host: Host,
    member: MemberClient,
    plan: DiffPlan,
    items: Sequence[MemberDiffItem],
    cache: Callable[[], Awaitable[HostCache]],
) -> list[Change]:
    """`cache` loads the whole host, and is called only if something would be removed."""
    dry_run = _DryRun(host, member, plan, await discover(member.client))
    changes = await in_parallel(
        dry_run.preview_item, [i for i in items if is_container(i.source.target)]
    )
    dry_run.coming = {change.name for change in changes if change and change.action in _WRITES}
    changes += await in_parallel(
        dry_run.preview_item, [i for i in items if not is_container(i.source.target)]
    )
    removals = dry_run.removals
    counted = list(removals.values())
    held = would_be_held(await cache(), member.cluster, counted) if counted else set()
    advice = f"held for `federation approve {member.name}`"
    return [
        replace(change, remark=_joined(change.remark, advice))
        if change in removals and removals[change] in held
        else change
        for change in changes
        if change
    ]


class _DryRun:
    def __init__(
        self, host: Host, member: MemberClient, plan: DiffPlan, discovery: Discovery
    ) -> None:
        self.removals: dict[Change, Removal] = {}
        self.coming: set[str] = set()
        """The namespaces and CRDs that the apply would write. Dry runs cannot see them yet."""
        self._host = host
        self._name = member.name
        self._identity = member.cluster.status.identity
        self._client = member.client
        self._federation = plan.federation
        self._discovery = discovery
        before, after = (snapshot.clusters[member.name] for snapshot in (plan.before, plan.after))
        self._relabelled = before.labels != after.labels

    async def preview_item(self, item: MemberDiffItem) -> Change | None:
        if item.source.target.group in self._discovery.broken:
            return item.change(Action.FAIL, f"the API for {item.source.target.group} is down")
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                match item.intent:
                    case Write() as write:
                        return await self._write(item, write)
                    case Hold() as hold if self._name in item.decision.intents:
                        return item.change(Action.HOLD, hold.message)
                    case Hold() | Remove() | Release() as intent:
                        return await self._remove(item, intent)
            except ApiError as error:
                cause = describe(error, item.source.target)
                if item.source.target.name in self.coming and error.code in (400, 422, 500):
                    return item.change(
                        Action.CHANGE, f"its CRD changes too; the old one says: {cause}"
                    )
                if error.code != 409 or not attempts_left:
                    return item.change(Action.FAIL, cause)
        return None

    def _versions(self, type_: ResourceType) -> list[str]:
        served = self._discovery.types.get(type_.name)
        return served.versions if served else []

    def _member_status(self, item: MemberDiffItem) -> MemberStatus:
        clusters = item.source.resource.read_status().clusters
        return next((e for e in clusters if e.name == self._name), MemberStatus(self._name))

    async def _write(self, item: MemberDiffItem, write: Write) -> Change | None:
        type_ = write.body.type
        if type_.version not in self._versions(type_):
            if type_.name in self.coming:
                return self._unchecked(item, write, "its CRD")
            remark = f"the member does not serve {type_.name} as {type_.version}"
            return item.change(Action.FAIL, remark)
        raw = await self._client.get(type_, write.body.key)
        if raw is None:
            return await self._create(item, write)
        live, before = read_live(raw), msgspec.json.decode(raw)
        copy = observe(live)
        if hold := refusal(copy, write):
            return item.change(Action.HOLD, hold.message)
        if copy.terminating:
            return item.change(Action.CREATE, "once the object that is being deleted has gone")
        if has_desired_hash(copy, write) and is_intact(live, raw, write):
            return None
        try:
            after = await self._updated(write, before, copy)
        except ApiError as error:
            if not may_recreate(
                write, item.source.resource.metadata, copy, error.code, error.message
            ):
                raise
            lines = _compare(
                write, template_of(before), template_of(await self._dry_run_new_copy(write))
            )
            change = item.change(Action.RECREATE, "for an immutable field", lines)
            cause = Cause.MEMBER_LABELS if self._relabelled else Cause.RESOURCE_EDITED
            self._count(item, change, cause, recreate=True)
            return change
        lines = _compare(write, before, after)
        if copy.stamp is None or copy.stamp.uid != write.stamp.uid:
            owner = "an earlier federated resource" if copy.stamp else former_owner(before)
            return item.change(Action.ADOPT, owner and f"from {owner}", lines)
        return item.change(Action.CHANGE, lines=lines) if lines else None

    async def _create(self, item: MemberDiffItem, write: Write) -> Change | None:
        entry = self._member_status(item)
        ran_here = entry.ran if entry.ran_in in ("", self._identity) else ""
        if write.body.runs_once and ran_here == write.body.runs_once:
            return None
        try:
            created = await self._dry_run(write, write.document(creating=True))
        except ApiError as error:
            if error.missing_namespace and write.body.key[0] in self.coming:
                return self._unchecked(item, write, "its namespace")
            raise
        return item.change(Action.CREATE, lines=_compare(write, None, created))

    def _unchecked(self, item: MemberDiffItem, write: Write, needed: str) -> Change:
        lines = _compare(write, None, write.document(creating=True))
        return item.change(Action.CREATE, f"no dry run until {needed} is there", lines)

    async def _updated(self, write: Write, before: Json, copy: Copy) -> Json:
        """The controller takes fields over and then applies, but dry runs cannot be chained.
        So we prune what the apply would prune, and a dry-run PUT adds the server's defaults."""
        type_, key = write.body.type, write.body.key
        wanted = write.document()
        owned = before
        if not before["metadata"].get("managedFields"):
            identity = {name: wanted[name] for name in ("apiVersion", "kind")}
            owned = await self._dry_run(write, identity | {"metadata": {"name": key[1]}})
        managers = read_live(msgspec.json.encode(owned)).metadata.managed_fields
        taken = take_over(managers, wanted, copy.stamp is None)
        sent = write.document()
        sent["metadata"] |= copy.preconditions
        if copy.owned.replicas and not write.body.sets_replicas:
            sent["spec"] = map_at(sent, "spec") | {"replicas": before["spec"]["replicas"]}
        if taken is None:
            return await self._dry_run(write, sent)
        try:
            merged = await self._dry_run(write, sent)
        except ApiError as error:
            # The new fields may be invalid only beside the old, as a valueFrom is beside a value.
            if error.code != 422 or not (schema := await read_schema(self._client, type_)):
                raise
            merged = merge(deepcopy(before), sent, schema)
        prune(merged, wanted, taken)
        body = msgspec.json.encode(merged)
        answer = await self._client.request("PUT", type_.path(*key), _DRY_RUN, body)
        return msgspec.json.decode(answer, type=Json)

    async def _dry_run_new_copy(self, write: Write) -> Json:
        """Dry-runs a create under a generated name, to get the member's defaults."""
        body = write.document(creating=True)
        body["metadata"]["generateName"] = body["metadata"].pop("name")
        answer = await self._client.create(write.body.type, write.body.key[0], body, _DRY_RUN)
        return msgspec.json.decode(answer, type=Json)

    async def _dry_run(self, write: Write, body: Json) -> Json:
        answer = await self._client.apply(
            write.body.type, write.body.key, body, markers.FIELD_MANAGER, True, _DRY_RUN
        )
        return msgspec.json.decode(answer, type=Json)

    async def _remove(self, item: MemberDiffItem, intent: Hold | Remove | Release) -> Change | None:
        target, metadata = item.source.target, item.source.resource.metadata
        if not (versions := self._versions(target)):
            return None
        key = copy_key(item.source.resource.key, target)
        raw = await self._client.get(target.at(versions[0]), key, METADATA)
        copy = observe(read_live(raw)) if raw else None
        if not (copy and copy.stamp and is_ours(copy, self._federation)) or copy.terminating:
            return None
        if isinstance(intent, Release) or copy.stamp.uid != metadata.uid:
            return item.change(Action.RELEASE, "it keeps running, without our label")
        if isinstance(intent, Hold):
            return item.change(Action.HOLD, intent.message)
        if not may_delete(copy, self._federation, metadata.uid, metadata.generation):
            return item.change(Action.HOLD, "the copy is newer than its resource on the host")
        if is_namespace(target):
            on_host = await self._host.client.read(NAMESPACES, key, Object, METADATA)
            if on_host and on_host.metadata.uid == copy.uid:
                return item.change(Action.RELEASE, "it is the host's own")
        remark = "if empty by then, else released" if is_container(target) else ""
        change = item.change(Action.DELETE, remark)
        data = target.name in VOLUME_TYPES
        if target.name == STATEFUL_SETS:
            live = await self._client.read(target.at(versions[0]), key, StatefulSet)
            data = live is not None and live.takes_claims
        cause = item.decision.cause_in(self._name, intent, self._relabelled)
        self._count(item, change, cause, data)
        return change

    def _count(
        self,
        item: MemberDiffItem,
        change: Change,
        cause: Cause,
        data: bool = False,
        recreate: bool = False,
    ) -> None:
        owner = item.source.resource.metadata
        self.removals[change] = Removal(owner.uid, owner.namespace, cause, data, recreate)


async def read_schema(client: Client, type_: ResourceType) -> Schema | None:
    group = type_.path().removesuffix(f"/{type_.plural}")
    try:
        return schema_of(await client.request("GET", f"/openapi/v3{group}"), type_)
    except ApiError:
        return None


def _joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def _compare(write: Write, before: Json | None, after: Json) -> tuple[str, ...]:
    return compare(before, after, secret=write.body.type.name == SECRETS.name)
