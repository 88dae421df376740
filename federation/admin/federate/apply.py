"""Applies a bundle to the host: dry-runs every object first, then writes in dependency order."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import msgspec

from federation.admin.host import ChangeReport, Host, in_parallel
from federation.admin.host.changes import ChangeOutcome
from federation.admin.host.connection import with_advice
from federation.admin.types.crds import apply_crds
from federation.api.markers import FINALIZER
from federation.errors import UserError
from federation.kube.client import CREATE_ONLY
from federation.kube.errors import ApiError
from federation.member.failures import describe
from federation.objects import CRDS, NAMESPACES, SECRETS, Json, ResourceType
from federation.plan.wrap.bundle import BundleItem
from federation.plan.wrap.portable import display_name, group_kind, map_at
from federation.plan.wrap.registry import CRD, TypeRegistry
from federation.plan.wrap.stored import left_out, update, without_nulls

MANAGER = "federation-apply"
_ATTEMPTS = 10


@dataclass(frozen=True)
class ApplyStep:
    item: BundleItem
    type: ResourceType
    outcome: ChangeOutcome | Literal["exists"]
    """"exists" means that the object is left as it is, even if it differs."""
    live: Json | None = None
    result: Json | None = None
    """What the host would store. None if the host still lacks the type or the namespace."""
    shared: bool = False
    """Another field manager owns fields that must be removed, so it takes a merge patch."""
    kept: tuple[str, ...] = ()
    """The stored fields and marks that the input leaves out."""

    @property
    def changes(self) -> bool:
        return self.outcome in ("created", "configured")

    @property
    def display_name(self) -> str:
        return f"{group_kind(self.item.body).lower()}/{self.item.name}"


def _content(body: Json) -> Json:
    authored = {name: map_at(body, "metadata", name) for name in ("labels", "annotations")}
    return body | {"metadata": authored, "status": None}


def _merge_patch(old: Json, new: Json) -> Json:
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if nested else value
    return patch


class BundleApplier:
    def __init__(self, host: Host, registry: TypeRegistry, overwrite: bool) -> None:
        """Without `overwrite`, an object that exists is left as it is."""
        self._client = host.client
        self._registry = registry
        self._overwrite = overwrite

    async def check(self, items: Sequence[BundleItem]) -> list[ApplyStep]:
        """Dry-runs the items. Raises UserError at the first one that the host would refuse."""
        crds = [item for item in items if group_kind(item.body) == CRD]
        rest = [item for item in items if group_kind(item.body) != CRD]
        coming = {e.name for e in items if group_kind(e.body) in (CRD, NAMESPACES.kind)}
        checked = await self._define(crds, dry_run=True)
        return checked + await in_parallel(lambda item: self._check(item, coming), rest)

    async def write(self, steps: Sequence[ApplyStep]) -> AsyncIterator[ApplyStep]:
        """Writes CRDs and namespaces, dry-runs the items that needed them, then writes the rest."""
        crds = [step.item for step in steps if step.type == CRDS]
        namespaces = [step for step in steps if step.type == NAMESPACES]
        rest = [step for step in steps if step.type not in (CRDS, NAMESPACES)]
        for step in await self._define(crds, False) + await in_parallel(self._write, namespaces):
            yield step
        await self.check([step.item for step in rest if step.result is None])
        for _, stage in groupby(rest, lambda step: step.item.stage):
            for step in await in_parallel(self._write, stage):
                yield step

    async def _define(self, crds: list[BundleItem], dry_run: bool) -> list[ApplyStep]:
        if not crds:
            return []
        changes = ChangeReport(dry_run)
        await apply_crds(self._client, [item.body for item in crds], changes)
        outcomes = zip(crds, changes.outcomes.values(), strict=True)
        return [ApplyStep(item, CRDS, outcome) for item, outcome in outcomes]

    async def _check(self, item: BundleItem, coming: set[str]) -> ApplyStep:
        type_ = self._registry.type_of(item.body)
        if type_ is None:
            problem = "the host does not serve this type; run `federation enable` for its target"
            raise _refusal(item, problem)
        live = await self._client.read(type_, (item.namespace, item.name), Json)
        if live and live["metadata"].get("deletionTimestamp"):
            advice = "it is being deleted; wait until it has gone, then try again"
            if item.namespace and FINALIZER in live["metadata"].get("finalizers", ()):
                advice += f"; to save its copies, first run `federation keep -n {item.namespace}`"
            raise _refusal(item, advice)
        if live and (item.implied or not self._overwrite):
            return ApplyStep(item, type_, "exists", live, live)
        given, federated = item.body, self._registry.is_federated(group_kind(item.body))
        if federated:
            item = replace(item, body=without_nulls(given))
        try:
            result = await self._apply(item, type_, {}, dryRun="All")
        except ApiError as error:
            if error.missing_namespace:
                if item.namespace not in coming:
                    problem = f"the host has no namespace {item.namespace}; create it"
                    raise _refusal(item, problem) from None
            elif not (error.missing_type and type_.name in coming):
                raise _refusal(item, _explain(error, type_)) from None
            return ApplyStep(item, type_, "created")
        if live is None:
            return ApplyStep(item, type_, "created", None, result)
        step = ApplyStep(item, type_, "configured", live, result)
        if federated:
            made = update(given, live, result)
            item, kept = replace(item, body=made.body), left_out(given, live)
            step = replace(step, item=item, result=made.result, shared=made.shared, kept=kept)
        same = _content(live) == _content(step.result or {})
        return replace(step, outcome="unchanged") if same else step

    async def _write(self, step: ApplyStep) -> ApplyStep:
        """Fails if the object changed since the dry run, since the user agreed only to that."""
        if not step.changes:
            return step
        item, type_, live = step.item, step.type, step.live
        for _ in range(_ATTEMPTS):
            try:
                await self._send(step, live)
                return step
            except ApiError as error:
                if error.code != 409:
                    raise _refusal(item, _explain(error, type_)) from None
            live = await self._client.read(type_, (item.namespace, item.name), Json)
            if live and item.implied:
                return replace(step, outcome="exists")
            # Retry if only the status has changed.
            if not (live and step.live and _content(live) == _content(step.live)):
                break
        raise _refusal(item, "someone changed it after it was checked; run the command again")

    async def _send(self, step: ApplyStep, live: Json | None) -> None:
        item, type_ = step.item, step.type
        version = {"resourceVersion": live["metadata"]["resourceVersion"]} if live else CREATE_ONLY
        if step.shared:
            patch = _merge_patch(_content(step.live or {}), _content(step.result or {}))
            patch["metadata"] = map_at(patch, "metadata") | version
            key = item.namespace, item.name
            await self._client.patch(type_, key, patch, params={"fieldManager": MANAGER})
        else:
            # With a uid, an apply cannot bring back an object that was deleted meanwhile.
            uid = {"uid": live["metadata"]["uid"]} if live else {}
            await self._apply(item, type_, version | uid)

    async def _apply(
        self, item: BundleItem, type_: ResourceType, preconditions: Json, **params: str
    ) -> Json:
        key = item.namespace, item.name
        body = item.body | {"metadata": item.body["metadata"] | preconditions}
        raw = await self._client.apply(type_, key, body, MANAGER, True, params)
        return msgspec.json.decode(raw, type=Json)


def _explain(error: ApiError, type_: ResourceType) -> str:
    """Hides the server's message about a Secret, which may quote its values."""
    secret = type_.kind.endswith("Secret") and error.code not in (401, 404)
    return describe(error, SECRETS) if secret else with_advice(error)


def _refusal(item: BundleItem, problem: str) -> UserError:
    return UserError(": ".join(filter(None, (item.where, display_name(item.body), problem))))
