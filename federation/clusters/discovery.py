"""What one member serves. It is polled only while a type or a schema is missing."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from federation.api.federated import State
from federation.kube.client import Client
from federation.kube.clock import Clock
from federation.kube.discovery import Discovery, discover
from federation.kube.errors import KubeError
from federation.kube.queue import LONGEST_RETRY
from federation.kube.tasks import FreshRead, backoff, wait_for
from federation.objects import Json, ResourceType, Wire
from federation.plan.intents import Hold
from federation.plan.render.merge import Schema, schema_of

_LONGEST_POLL = 2
_SPACING = 0.2
# A caller that still lacks something asks again within this time.
_INTEREST_SECONDS = 2 * LONGEST_RETRY

LOADING = Hold(State.PROPAGATING, "waiting for the member's schema")


class _Index(Wire):
    paths: Json = {}


class DiscoveryCache:
    def __init__(self, client: Client, on_change: Callable[[], None], clock: Clock) -> None:
        self.current: Discovery | None = None
        self.error: KubeError | None = None
        self.refresh = FreshRead(self._discover, _SPACING)
        """Reloads now. Callers share one request."""
        self._client = client
        self._now = clock.monotonic
        self._on_change = on_change
        self._changed = asyncio.Event()
        self._wake = asyncio.Event()
        self._polls = 0
        self._recent_until = 0.0
        self._types_wanted_until = self._schemas_wanted_until = 0.0
        self._schemas: dict[ResourceType, Schema | Hold] = {}
        self._urls: Json = {}
        """For each group version, an address that changes with its OpenAPI document."""
        self._loaded: dict[ResourceType, Json] = {}

    def versions(self, target: ResourceType) -> list[str]:
        served = self.current.types.get(target.name) if self.current else None
        return served.versions if served else []

    def has_status(self, target: ResourceType) -> bool:
        served = self.current.types.get(target.name) if self.current else None
        return served is not None and served.has_status

    def lacks(self, type_: ResourceType) -> Hold | None:
        """Why this version of this type cannot be written, if it cannot."""
        versions = self.versions(type_)
        if type_.version in versions:
            return None
        self._want_types()
        if self.current is None:
            return Hold(State.CACHED_RETRIEVAL_FAILED, str(self.error)) if self.error else LOADING
        if versions:
            advice = f"the member serves {type_.name} as {', '.join(versions)}"
            return Hold(State.VERSION_NOT_SERVED, f"{advice}, not as {type_.version}")
        if type_.group in self.current.broken:
            return Hold(State.CACHED_RETRIEVAL_FAILED, f"the API for {type_.group} is down")
        advice = f"the member does not serve {type_.name}; install its CRD there"
        return Hold(State.TYPE_NOT_SERVED, advice)

    def schema(self, type_: ResourceType) -> Schema | Hold:
        """A schema that is not cached is loaded in the background, and `on_change` follows."""
        if lack := self.lacks(type_):
            return lack
        if type_ not in self._schemas:
            self._schemas[type_] = LOADING
            self._wake.set()
        return self._schemas[type_]

    async def recent(self) -> Discovery:
        """At most one poll old, so that many callers cost no more requests than one."""
        if self.current and self._now() < self._recent_until:
            return self.current
        return await self.refresh()

    def expect_change(self, soon: bool = False) -> None:
        now = self._now()
        if soon or self._types_wanted_until < now:
            self._polls = 0
            self._wake.set()
        self._types_wanted_until = now + _INTEREST_SECONDS

    def expect_schema_change(self) -> None:
        if self._schemas_wanted_until < self._now():
            self._wake.set()
        self._schemas_wanted_until = self._now() + _INTEREST_SECONDS

    async def next_change(self) -> None:
        """Returns after the next change, or after half a minute without one."""
        self._want_types()
        await wait_for(self._changed, LONGEST_RETRY)

    async def run(self) -> None:
        while True:
            now = self._now()
            types = self.current is None or now < self._types_wanted_until
            schemas = now < self._schemas_wanted_until or any(map(self._may_change, self._schemas))
            with contextlib.suppress(KubeError):
                if types:
                    await self.refresh()
                if schemas:
                    await self._load_schemas()
            self._polls += 1
            pause = backoff(self._polls, _LONGEST_POLL, shortest=0.1)
            await wait_for(self._wake, pause if types or schemas else None)

    def _want_types(self) -> None:
        """Before the first answer we are polling anyway, and nothing is known to be missing."""
        if self.current:
            self.expect_change()

    def _may_change(self, type_: ResourceType) -> bool:
        return type_.custom or isinstance(self._schemas[type_], Hold)

    async def _discover(self) -> Discovery:
        try:
            found = await discover(self._client)
        except KubeError as error:
            first, self.error = self.error is None, error
            if first:
                self._announce()
            raise
        news = found != self.current
        self.current, self.error = found, None
        self._recent_until = self._now() + _LONGEST_POLL
        if news:
            self._announce()
        return found

    async def _load_schemas(self) -> None:
        before = dict(self._schemas), self._urls
        try:
            raw = await self._client.request("GET", "/openapi/v3")
            urls = msgspec.json.decode(raw, type=_Index).paths
        except (KubeError, msgspec.DecodeError) as error:
            self._fail(list(self._schemas), error)
        else:
            self._urls = urls
            for resource in list(self._schemas):
                await self._load_schema(resource)
        if before != (self._schemas, self._urls):
            self._announce()

    async def _load_schema(self, type_: ResourceType) -> None:
        """A new CRD is served a moment before its schema is published."""
        path = type_.path().removesuffix(f"/{type_.plural}")[1:]
        url = self._urls.get(path)
        if url is None or url == self._loaded.get(type_):
            return
        try:
            document = await self._client.request("GET", f"/openapi/v3/{path}")
            schema = schema_of(document, type_)
        except (KubeError, msgspec.DecodeError) as error:
            self._fail([type_], error)
            return
        self._loaded[type_] = url
        self._schemas[type_] = schema or self._schemas[type_]

    def _fail(self, resources: list[ResourceType], error: Exception) -> None:
        """A schema that we have stays in use."""
        cause = str(error)
        # An aggregated server or a proxy may answer with anything.
        if isinstance(error, msgspec.DecodeError):
            cause = f"its OpenAPI document is malformed: {error}"
        failure = Hold(State.APPLY_OVERRIDES_FAILED, f"cannot read the member's schema: {cause}")
        self._schemas |= {r: failure for r in resources if self._schemas[r] is LOADING}

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
        self._on_change()
