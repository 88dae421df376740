"""A member's caches. They are dropped when it stops being ready."""

import asyncio
import contextlib
from typing import Protocol

from msgspec import Raw

from federation.clusters.discovery import DiscoveryCache
from federation.kube.client import METADATA, Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.informer import Informer
from federation.kube.tasks import Supervisor
from federation.kube.transport import JSON
from federation.kube.watch import Query, list_and_watch
from federation.member.host import Watch, WorkerOptions
from federation.objects import ResourceType
from federation.plan.copy.observed import Copy, observe, read_live
from federation.plan.names import CopyId

_PAUSE_AFTER_404 = 0.2


class Handler(Protocol):
    def copy_changed(self, type_name: str, old: Copy | None, new: Copy | None) -> None: ...
    def watch_changed(self, type_name: str) -> None: ...
    def discovery_changed(self) -> None: ...


class MemberCache:
    def __init__(
        self, client: Client, namespace: str, options: WorkerOptions, handler: Handler
    ) -> None:
        self.client = client
        self.opened_at = options.clock.monotonic()
        self.discovery = DiscoveryCache(client, handler.discovery_changed, options.clock)
        self.informers: dict[str, Informer[Copy]] = {}
        """By name, for the watched types that the member serves and lets us reach."""
        self._namespace = namespace
        self._options = options
        self._handler = handler
        self._watches = Supervisor()
        for name in options.watches:
            self.rewatch(name)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.discovery.run())
            tasks.create_task(self._watches.run())

    @property
    def answered(self) -> bool:
        """Whether the member has listed each watched type, or has said why not."""
        types = (watch.type for watch in self._options.watches.values())
        return self.discovery.current is not None and all(
            each.name in self.informers and self.informers[each.name].answered
            for each in types
            if self.reaches(each, self._namespace) and self.served(each)
        )

    def synced(self, type_name: str) -> Informer[Copy] | None:
        """The type's informer, provided that it has every labelled object of the member."""
        informer = self.informers.get(type_name)
        return informer if informer is not None and informer.synced else None

    def get(self, id_: CopyId) -> Copy | None:
        informer = self.informers.get(id_.type)
        return informer.get(id_.key) if informer else None

    def forget(self, type_name: str, copy: Copy) -> None:
        if informer := self.informers.get(type_name):
            informer.forget(copy)

    def reaches(self, target: ResourceType, namespace: str) -> bool:
        """False if we are limited to another namespace of the member."""
        return not self._namespace or (target.namespaced and namespace == self._namespace)

    def served(self, target: ResourceType) -> ResourceType | None:
        """The type at a served version, its own if possible. All versions show the same objects."""
        versions = self.discovery.versions(target)
        if not versions:
            return None
        return target if target.version in versions else target.at(versions[0])

    def address(self, target: ResourceType) -> ResourceType:
        """A version at which to reach an existing copy."""
        return self.served(target) or target

    def rewatch(self, type_name: str) -> None:
        self.informers.pop(type_name, None)
        self._watches.stop(type_name)
        watch = self._options.watches.get(type_name)
        if watch and self.reaches(watch.type, self._namespace):
            self._watches.start(type_name, lambda: self._watch(watch))

    async def _watch(self, watch: Watch) -> None:
        while True:
            if served := self.served(watch.type):
                await self._follow(served, watch.with_status)
                with contextlib.suppress(KubeError):
                    await self.discovery.refresh()
                self._handler.watch_changed(watch.type.name)
                await asyncio.sleep(_PAUSE_AFTER_404)
            else:
                self._handler.watch_changed(watch.type.name)
                while not self.served(watch.type):
                    await self.discovery.next_change()

    async def _follow(self, type_: ResourceType, with_status: bool) -> None:
        """Returns when the member stops serving this version."""
        name, options = type_.name, self._options

        def parse(raw: Raw) -> Copy:
            live = read_live(raw)
            # The items of a list do not say what kind they are, and health depends on it.
            live.api_version, live.kind = type_.api_version, type_.kind
            return observe(live, with_status)

        informer = self.informers[name] = Informer(
            parse,
            lambda old, new: self._handler.copy_changed(name, old, new),
            lambda: self._handler.watch_changed(name),
            lambda key: options.owners.is_in_shard(CopyId(name, key)),
        )
        selectors = {"labelSelector": options.settings.shards.selector}
        with contextlib.suppress(ApiError):
            query = Query(type_, self._namespace, selectors, JSON if with_status else METADATA)
            await list_and_watch(self.client, query, informer)
        del self.informers[name]
