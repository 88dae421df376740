"""Puts a bundle on the host: checked before it is written, and written in order."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import msgspec

from federation.admin.host.changes import Changes, Outcome
from federation.admin.host.connection import Host, advice
from federation.admin.host.parallel import in_parallel
from federation.admin.types.crds import define
from federation.api.markers import FINALIZER
from federation.errors import UserError
from federation.kube.client import CREATE_ONLY
from federation.kube.errors import ApiError
from federation.member.failures import describe
from federation.objects import CRDS, NAMESPACES, SECRETS, Json, ResourceType
from federation.plan.wrap.bundle import Entry
from federation.plan.wrap.portable import at, label_of, type_of
from federation.plan.wrap.registry import CRD, Kinds
from federation.plan.wrap.stored import left_out, update, without_nulls

MANAGER = "federation-apply"
_ATTEMPTS = 10


@dataclass(frozen=True)
class Step:
    entry: Entry
    resource: ResourceType
    outcome: Outcome | Literal["exists"]
    """An object that exists is left as it is, however it differs."""
    live: Json | None = None
    result: Json | None = None
    """What the host would store. None while it lacks the type or the namespace."""
    shared: bool = False
    """Another tool owns fields that are to go, so an apply cannot give the result."""
    kept: tuple[str, ...] = ()
    """The stored fields and marks that the input leaves out."""

    @property
    def changes(self) -> bool:
        return self.outcome in ("created", "configured")

    @property
    def label(self) -> str:
        """As kubectl names it."""
        return f"{type_of(self.entry.body).lower()}/{self.entry.name}"


def _content(body: Json) -> Json:
    authored = {name: at(body, "metadata", name) for name in ("labels", "annotations")}
    return body | {"metadata": authored, "status": None}


def _merge_patch(old: Json, new: Json) -> Json:
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if nested else value
    return patch


class Applier:
    def __init__(self, host: Host, kinds: Kinds, overwrite: bool) -> None:
        """Without `overwrite`, an object that exists is left as it is."""
        self._client = host.client
        self._kinds = kinds
        self._overwrite = overwrite

    async def check(self, entries: Sequence[Entry]) -> list[Step]:
        """Dry runs. Raises UserError at the first object that the host would refuse."""
        crds = [entry for entry in entries if type_of(entry.body) == CRD]
        rest = [entry for entry in entries if type_of(entry.body) != CRD]
        coming = {e.name for e in entries if type_of(e.body) in (CRD, NAMESPACES.kind)}
        checked = await self._define(crds, dry_run=True)
        return checked + await in_parallel(lambda entry: self._check(entry, coming), rest)

    async def write(self, steps: Sequence[Step]) -> AsyncIterator[Step]:
        """Adds types and namespaces, checks what could not be checked before, and goes on."""
        crds = [step.entry for step in steps if step.resource == CRDS]
        namespaces = [step for step in steps if step.resource == NAMESPACES]
        rest = [step for step in steps if step.resource not in (CRDS, NAMESPACES)]
        for step in await self._define(crds, False) + await in_parallel(self._write, namespaces):
            yield step
        await self.check([step.entry for step in rest if step.result is None])
        for _, stage in groupby(rest, lambda step: step.entry.stage):
            for step in await in_parallel(self._write, stage):
                yield step

    async def _define(self, crds: list[Entry], dry_run: bool) -> list[Step]:
        if not crds:
            return []
        changes = Changes(dry_run)
        await define(self._client, [entry.body for entry in crds], changes)
        outcomes = zip(crds, changes.outcomes.values(), strict=True)
        return [Step(entry, CRDS, outcome) for entry, outcome in outcomes]

    async def _check(self, entry: Entry, coming: set[str]) -> Step:
        resource = self._kinds.resource_of(entry.body)
        if resource is None:
            problem = "the host does not serve this type; run `federation enable` for its target"
            raise _refusal(entry, problem)
        live = await self._client.read(resource, (entry.namespace, entry.name), Json)
        if live and live["metadata"].get("deletionTimestamp"):
            rescue = f"; to save its copies, first run `federation keep -n {entry.namespace}`"
            has_copies = entry.namespace and FINALIZER in at(live, "metadata").get("finalizers", ())
            advice = "it is being deleted; wait until it has gone, then try again"
            raise _refusal(entry, advice + rescue if has_copies else advice)
        if live and (entry.implied or not self._overwrite):
            return Step(entry, resource, "exists", live, live)
        given, federated = entry.body, self._kinds.is_federated(type_of(entry.body))
        if federated:
            entry = replace(entry, body=without_nulls(given))
        try:
            result = await self._apply(entry, resource, {}, dryRun="All")
        except ApiError as error:
            if error.missing_namespace:
                if entry.namespace not in coming:
                    problem = f"the host has no namespace {entry.namespace}; create it"
                    raise _refusal(entry, problem) from None
            elif not (error.missing_type and resource.name in coming):
                raise _refusal(entry, _explain(error, resource)) from None
            return Step(entry, resource, "created")
        if live is None:
            return Step(entry, resource, "created", None, result)
        step = Step(entry, resource, "configured", live, result)
        if federated:
            made = update(given, live, result)
            entry, kept = replace(entry, body=made.body), left_out(given, live)
            step = replace(step, entry=entry, result=made.result, shared=made.shared, kept=kept)
        same = _content(live) == _content(step.result or {})
        return replace(step, outcome="unchanged") if same else step

    async def _write(self, step: Step) -> Step:
        """Writes only over what was checked, since the user agreed to that change and no other."""
        if not step.changes:
            return step
        entry, resource, live = step.entry, step.resource, step.live
        for _ in range(_ATTEMPTS):
            try:
                await self._send(step, live)
                return step
            except ApiError as error:
                if error.code != 409:
                    raise _refusal(entry, _explain(error, resource)) from None
            live = await self._client.read(resource, (entry.namespace, entry.name), Json)
            if live and entry.implied:
                return replace(step, outcome="exists")
            # A write of the status alone is no reason to stop.
            if not (live and step.live and _content(live) == _content(step.live)):
                break
        raise _refusal(entry, "someone changed it after it was checked; run the command again")

    async def _send(self, step: Step, live: Json | None) -> None:
        entry, resource = step.entry, step.resource
        version = {"resourceVersion": live["metadata"]["resourceVersion"]} if live else CREATE_ONLY
        if step.shared:
            patch = _merge_patch(_content(step.live or {}), _content(step.result or {}))
            patch["metadata"] = at(patch, "metadata") | version
            key = entry.namespace, entry.name
            await self._client.patch(resource, key, patch, params={"fieldManager": MANAGER})
        else:
            # With a uid, an apply cannot bring back an object that was deleted meanwhile.
            uid = {"uid": live["metadata"]["uid"]} if live else {}
            await self._apply(entry, resource, version | uid)

    async def _apply(
        self, entry: Entry, type_: ResourceType, preconditions: Json, **params: str
    ) -> Json:
        key = entry.namespace, entry.name
        body = entry.body | {"metadata": entry.body["metadata"] | preconditions}
        raw = await self._client.apply(type_, key, body, MANAGER, True, params)
        return msgspec.json.decode(raw, type=Json)


def _explain(error: ApiError, type_: ResourceType) -> str:
    """A server's words about a Secret may quote it."""
    secret = type_.kind.endswith("Secret") and error.code not in (401, 404)
    return describe(error, SECRETS) if secret else advice(error)


def _refusal(entry: Entry, problem: str) -> UserError:
    return UserError(": ".join(filter(None, (entry.where, label_of(entry.body), problem))))
