"""Caches federated resources for a command, either listed once or kept current by watches.

cache = ResourceCache(host, await select(host, ["deploy/web"]))
async with cache.watching():         # Or, to list once: await cache.load()
    while not done(cache.resources()):
        await cache.changed()
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from federation.admin.host.connection import Host
from federation.admin.host.selection import ResourceSelection
from federation.api.federated import Condition, Federated, MemberStatus, Reason, Status
from federation.api.typeconfig import TypeConfig
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.tasks import wait_for
from federation.kube.watch import Query
from federation.objects import Object, ResourceType
from federation.plan.copy.actions import RemovalAction, RemovalInput, final_removal
from federation.plan.decide import decide
from federation.plan.decision import Decision
from federation.plan.inputs import HostSnapshot
from federation.plan.intents import Write
from federation.plan.status import PAUSED, PROPAGATION

T = TypeVar("T", bound=Object)

_SHORTEST_PAUSE = 0.05


@dataclass(frozen=True)
class TypedResource:
    """A federated resource with its type config."""

    config: TypeConfig
    resource: Federated

    @cached_property
    def status(self) -> Status:
        return self.resource.read_status()

    @property
    def uid(self) -> str:
        return self.resource.metadata.uid

    @property
    def target(self) -> ResourceType:
        return self.config.target

    @property
    def name(self) -> str:
        """As a command takes it, such as `deployment/web`."""
        return f"{self.config.spec.target_type.kind.lower()}/{self.resource.metadata.name}"

    @property
    def full_name(self) -> str:
        namespace = self.resource.metadata.namespace
        implied = not namespace or self.name == f"namespace/{namespace}"
        return self.name if implied else f"{self.name} -n {namespace}"

    @property
    def paused(self) -> bool:
        """Whether the resource, its namespace or the whole federation is paused."""
        return self.resource.paused or self.status.condition(PAUSED) is not None

    @property
    def problem(self) -> Condition | None:
        """The failing condition, if it concerns the whole resource and not just some members."""
        condition = self.status.condition(PROPAGATION)
        return (
            condition if condition and condition.reason not in ("", Reason.CHECK_CLUSTERS) else None
        )

    def decide(self, snapshot: HostSnapshot) -> Decision:
        return decide(self.resource, snapshot.input_for(self.config, self.resource))

    def expected_action(self, decision: Decision, member: str) -> Write | RemovalAction:
        """What the controller will do in the member, provided that the copy there is ours."""
        intent = decision.intent_for(member)
        if isinstance(intent, Write):
            return intent
        return final_removal(intent, None, RemovalInput("", self.target, self.resource.metadata))

    def entry(self, member: str) -> MemberStatus | None:
        return next((entry for entry in self.status.clusters if entry.name == member), None)


class ResourceCache:
    def __init__(
        self, host: Host, selections: Sequence[ResourceSelection], optional: bool = False
    ) -> None:
        """With `optional`, types that the user may not list are skipped."""
        self.host = host
        self._sources: list[tuple[Informer[Any], Query, bool]] = []
        self._changed = asyncio.Event()
        self._last_read = time.monotonic()
        self._selected = [(each, self.add(each.query, Federated, optional)) for each in selections]

    def add(self, query: Query, as_: type[T], optional: bool = False) -> Informer[T]:
        """Adds a collection. An optional one stays empty if the user may not read it."""
        informer = Informer(
            msgspec.json.Decoder(as_).decode,
            lambda _old, _new: self._changed.set(),
            self._changed.set,
        )
        self._sources.append((informer, query, optional))
        return informer

    def resources(self) -> list[TypedResource]:
        """Sorted by namespace, kind and name. Raises UserError if a named resource is missing."""
        by_uid: dict[str, TypedResource] = {}
        for selection, informer in self._selected:
            if selection.name and not any(informer):
                raise selection.missing
            by_uid |= {r.metadata.uid: TypedResource(selection.config, r) for r in informer}
        return sorted(by_uid.values(), key=lambda r: (r.resource.metadata.namespace, r.name))

    @property
    def any_listed(self) -> bool:
        return any(informer.listed.is_set() for _, informer in self._selected)

    @property
    def outage(self) -> KubeError | None:
        """The current connection error, if any. The cache may be stale while there is one."""
        errors = (informer.error for informer, _, _ in self._sources)
        return next((error for error in errors if error and not _is_refusal(error)), None)

    async def load(self, cached: bool = False) -> None:
        """Lists once. `cached` reads the API server's cache: faster, but too stale to act on."""

        async def load_one(informer: Informer[Any], query: Query) -> None:
            if cached:
                query = replace(query, selectors=query.selectors | {"resourceVersion": "0"})
            try:
                await informer.relist(self.host.client, query)
            except KubeError as error:
                informer.fail(error)

        await asyncio.gather(*(load_one(informer, query) for informer, query, _ in self._sources))
        self._check(tolerate_outage=False)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Enters once everything is listed. After that, it keeps retrying through outages."""
        client = self.host.client
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(i.run(client, query)) for i, query, _ in self._sources]
            while not all(informer.answered for informer, _, _ in self._sources):
                await wait_for(self._changed, None)
            self._check(tolerate_outage=False)
            self._last_read = time.monotonic()
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()

    async def changed(self, timeout: float | None = None) -> None:
        """Returns after a change, or after the timeout. A burst of changes counts as one."""
        # The caller walks every resource each time, so sleep equally long to halve the CPU use.
        await asyncio.sleep(max(time.monotonic() - self._last_read, _SHORTEST_PAUSE))
        await wait_for(self._changed, timeout)
        self._check(tolerate_outage=True)
        self._last_read = time.monotonic()

    def _check(self, tolerate_outage: bool) -> None:
        for informer, _, optional in self._sources:
            error = informer.error
            code = error.code if isinstance(error, ApiError) else 0
            # A type without its CRD has no resources.
            if error is None or code == 404 or (optional and code == 403):
                continue
            if _is_refusal(error) or not tolerate_outage:
                raise error


def _is_refusal(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.code in (400, 401, 403, 404)
