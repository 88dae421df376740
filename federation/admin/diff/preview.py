"""Previews the changes in one member. Every request here is a read or a dry run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from federation.admin.diff.budget import would_be_held
from federation.admin.diff.changes import Action, Change, compare, former_owner
from federation.admin.diff.dry_run import dry_run_apply, dry_run_new_copy, dry_run_update
from federation.admin.diff.plan import DiffItem, DiffPlan
from federation.admin.host import Host, HostCache, in_parallel
from federation.admin.members.clients import MemberClient
from federation.api.federated import State
from federation.kube.client import METADATA
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import ApiError
from federation.member.failures import describe
from federation.member.reads import is_hosts_own, takes_claims
from federation.objects import SECRETS, Json, Metadata, ResourceType
from federation.plan.budget import Removal
from federation.plan.copy.actions import (
    CreateCopy,
    DeleteCopy,
    Guard,
    ReleaseCopy,
    ReleaseStray,
    RemovalInput,
    UpdateCopy,
    counted_as,
    final_removal,
    next_write,
    recreation,
)
from federation.plan.copy.contents import is_container
from federation.plan.copy.observed import Copy, has_desired_hash, is_intact, observe, read_live
from federation.plan.copy.recreate import may_recreate
from federation.plan.decision import Decision
from federation.plan.intents import Hold, Intent, Release, Remove, Write
from federation.plan.names import copy_key, is_namespace
from federation.plan.outcome import Outcome
from federation.plan.recovery import recover
from federation.plan.reports import CopyRecord
from federation.plan.wrap.portable import template_of

_ATTEMPTS = 3
_WRITES = Action.CREATE, Action.ADOPT, Action.CHANGE


@dataclass(frozen=True)
class MemberDiffItem:
    source: DiffItem
    decision: Decision
    intent: Intent
    when: str
    """When the change would happen. Empty means at once."""

    @property
    def owner(self) -> Metadata:
        return self.source.resource.metadata

    def change(self, action: Action, remark: str = "", lines: tuple[str, ...] = ()) -> Change:
        if action in (Action.CHANGE, Action.RECREATE) and self.source.is_stopped:
            action = Action.HOLD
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
    previewer = _Previewer(host, member, plan, await discover(member.client))
    changes = await in_parallel(
        previewer.preview_item, [i for i in items if is_container(i.source.target)]
    )
    previewer.coming = {change.name for change in changes if change and change.action in _WRITES}
    changes += await in_parallel(
        previewer.preview_item, [i for i in items if not is_container(i.source.target)]
    )
    removals = previewer.removals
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


class _Previewer:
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
        self._plan = plan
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
                        return await self._write(item, msgspec.structs.replace(write, paused=False))
                    case Hold() as hold if self._name in item.decision.intents:
                        return item.change(Action.HOLD, hold.message)
                    case Remove() as intent:
                        cause = item.decision.cause_in(self._name, intent, self._relabelled)
                        return await self._remove(item, Remove(intent.options, cause))
                    case Hold() | Release() as intent:
                        return await self._remove(item, intent)
            except ApiError as error:
                why = describe(error, item.source.target)
                if item.source.target.name in self.coming and error.code in (400, 422, 500):
                    return item.change(
                        Action.CHANGE, f"its CRD changes too; the old one says: {why}"
                    )
                if error.code != 409 or not attempts_left:
                    return item.change(Action.FAIL, why)
        return None

    def _versions(self, type_: ResourceType) -> list[str]:
        served = self._discovery.types.get(type_.name)
        return served.versions if served else []

    def _record(self, item: MemberDiffItem) -> CopyRecord | None:
        resource, clusters = item.source.resource, self._plan.after.clusters
        return recover(resource, item.decision, clusters, resource.has_finalizer).get(self._name)

    async def _write(self, item: MemberDiffItem, write: Write) -> Change | None:
        type_ = write.body.type
        if type_.version not in self._versions(type_):
            if type_.name in self.coming:
                return _unchecked(item, write, "its CRD")
            remark = f"the member does not serve {type_.name} as {type_.version}"
            return item.change(Action.FAIL, remark)
        raw, copy, intact = await self._client.get(type_, write.body.key), None, False
        if raw:
            copy = observe(live := read_live(raw))
            intact = has_desired_hash(copy, write) and is_intact(live, raw, write)
        record = self._record(item) if write.body.runs_once else None
        ran = record.ran if record and record.ran_in in ("", self._identity) else ""
        match next_write(write, copy, intact, ran):
            case CreateCopy():
                return await self._create(item, write)
            case UpdateCopy(adopt) if raw and copy:
                return await self._update(item, write, msgspec.json.decode(raw), copy, adopt)
            case Outcome(state=State.CREATION_FAILED):
                return item.change(Action.CREATE, "once the object that is being deleted has gone")
            case Outcome(message=message) if message:
                return item.change(Action.HOLD, message)
        return None

    async def _create(self, item: MemberDiffItem, write: Write) -> Change:
        try:
            created = await dry_run_apply(self._client, write, write.document(creating=True))
        except ApiError as error:
            if error.missing_namespace and write.body.key[0] in self.coming:
                return _unchecked(item, write, "its namespace")
            raise
        return item.change(Action.CREATE, lines=_compare(write, None, created))

    async def _update(
        self, item: MemberDiffItem, write: Write, before: Json, copy: Copy, adopt: bool
    ) -> Change | None:
        try:
            after = await dry_run_update(self._client, write, before, copy)
        except ApiError as error:
            inputs = RemovalInput(self._plan.federation, write.body.type, item.owner)
            if not may_recreate(write, item.owner, copy, error.code, error.message):
                raise
            after = await dry_run_new_copy(self._client, write)
            lines = _compare(write, template_of(before), template_of(after))
            change = item.change(Action.RECREATE, "for an immutable field", lines)
            delete = recreation(inputs.target, self._relabelled, item.decision.rolling_back)
            self.removals[change] = counted_as(delete, item.owner.uid, inputs, None, False)
            return change
        lines = _compare(write, before, after)
        if adopt:
            owner = "an earlier federated resource" if copy.stamp else former_owner(before)
            return item.change(Action.ADOPT, owner and f"from {owner}", lines)
        return item.change(Action.CHANGE, lines=lines) if lines else None

    async def _remove(self, item: MemberDiffItem, intent: Hold | Remove | Release) -> Change | None:
        if not (versions := self._versions(item.source.target)):
            return None
        type_ = item.source.target.at(versions[0])
        raw = await self._client.get(type_, copy_key(item.source.resource.key, type_), METADATA)
        copy = observe(read_live(raw)) if raw else None
        record = self._record(item) if copy else None
        # The controller looks only at copies that it has a record of, or that its watch shows.
        if not (copy and (record or copy.labelled)):
            return None
        inherited = record is not None and record.inherited and self._plan.after.settings.adopts
        hosts_own = is_namespace(type_) and await is_hosts_own(self._host.client, copy)
        inputs = RemovalInput(self._plan.federation, type_, item.owner, inherited, hosts_own)
        match final_removal(intent, copy, inputs):
            case ReleaseCopy() if hosts_own:
                return item.change(Action.RELEASE, "it is the host's own")
            case ReleaseCopy() | ReleaseStray():
                return item.change(Action.RELEASE, "it keeps running, without our label")
            case Outcome(gone=False, message=message):
                return item.change(Action.HOLD, message)
            case DeleteCopy() as delete:
                remark = "if empty by then, else released" * (Guard.EMPTY in delete.guards)
                change = item.change(Action.DELETE, remark)
                claims = await takes_claims(self._client, type_, copy)
                self.removals[change] = counted_as(
                    delete, item.owner.uid, inputs, claims, not record
                )
                return change
        return None


def _unchecked(item: MemberDiffItem, write: Write, needed: str) -> Change:
    lines = _compare(write, None, write.document(creating=True))
    return item.change(Action.CREATE, f"no dry run until {needed} is there", lines)


def _joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def _compare(write: Write, before: Json | None, after: Json) -> tuple[str, ...]:
    return compare(before, after, secret=write.body.type.name == SECRETS.name)
