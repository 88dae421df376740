"""What we see of a member during one spell of its being ready."""

import asyncio
import contextlib
import time
from typing import Protocol

from msgspec import Raw

from federation.clusters.connection import ClusterConnection
from federation.clusters.discovery import DiscoveryCache
from federation.controllers.sync.state import FederatedType
from federation.kube.client import Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.tasks import Supervisor
from federation.kube.watch import Query, follow
from federation.objects import Key, ResourceType
from federation.plan.copy.observed import Copy, observe, read_live

_PAUSE_AFTER_404 = 0.2


class Listener(Protocol):
    def copy_changed(self, kind: FederatedType, old: Copy | None, new: Copy | None) -> None: ...
    def view_changed(self, kind: FederatedType) -> None: ...
    def owns(self, kind: FederatedType, key: Key) -> bool: ...
    def catalog_changed(self) -> None: ...


class Session:
    def __init__(
        self,
        member: ClusterConnection,
        client: Client,
        namespace: str,
        selector: str,
        listener: Listener,
    ) -> None:
        self.member = member
        self.client = client
        self.opened_at = time.monotonic()
        self.namespace = namespace
        """If set, the only one that we may look at."""
        self.catalog = DiscoveryCache(client, listener.catalog_changed)
        self.caches: dict[FederatedType, Informer[Copy]] = {}
        """Only of the types that are enabled, within reach and served."""
        self.adopting: set[FederatedType] = set()
        """The types whose last new copy was there already. The next is looked for first."""
        self._selector = selector
        self._listener = listener
        self._watches = Supervisor()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.catalog.run())
            tasks.create_task(self._watches.run())

    def reaches(self, target: ResourceType, namespace: str) -> bool:
        return not self.namespace or (target.namespaced and namespace == self.namespace)

    def served(self, target: ResourceType) -> ResourceType | None:
        """Every served version shows the same objects; the type config's is preferred."""
        versions = self.catalog.versions(target)
        if not versions:
            return None
        return target if target.version in versions else target.at(versions[0])

    def address(self, target: ResourceType) -> ResourceType:
        """A version to reach an existing copy at."""
        return self.served(target) or target

    def watch(self, kind: FederatedType) -> None:
        """Starts, restarts or stops the type's watch, as its settings now ask."""
        self.caches.pop(kind, None)
        self.adopting.discard(kind)
        self._watches.stop(kind)
        if kind.enabled and self.reaches(kind.target, self.namespace):
            self._watches.start(kind, lambda: self._watch(kind))

    async def _watch(self, kind: FederatedType) -> None:
        while True:
            if resource := self.served(kind.target):
                await self._follow(kind, resource)
                with contextlib.suppress(KubeError):
                    await self.catalog.refresh()
                self._listener.view_changed(kind)
                await asyncio.sleep(_PAUSE_AFTER_404)
            else:
                self._listener.view_changed(kind)
                while not self.served(kind.target):
                    await self.catalog.next_change()

    async def _follow(self, kind: FederatedType, type_: ResourceType) -> None:
        """Returns when the member stops serving this version."""
        with_status = kind.watches_status

        def parse(raw: Raw) -> Copy:
            live = read_live(raw)
            # The items of a list do not say what they are, and health depends on it.
            live.api_version, live.kind = type_.api_version, type_.kind
            return observe(live, with_status)

        cache = self.caches[kind] = Informer(
            parse,
            lambda old, new: self._listener.copy_changed(kind, old, new),
            lambda: self._listener.view_changed(kind),
            lambda key: self._listener.owns(kind, key),
        )
        selectors = {"labelSelector": self._selector}
        with contextlib.suppress(ApiError):
            await follow(
                self.client, Query(type_, self.namespace, selectors, not with_status), cache
            )
        del self.caches[kind]
