"""Lists and watches a collection, recovering from expired versions and broken connections."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Protocol

import msgspec
from msgspec import Raw

from federation.kube.client import Client
from federation.kube.errors import ApiError, InvalidResponse, KubeError
from federation.kube.tasks import backoff
from federation.kube.transport import JSON
from federation.objects import ResourceType, Wire

# The server ends a healthy watch at its timeout. One that lasts longer has a half-open connection.
_TERM_SECONDS = 45, 60
_GRACE_SECONDS = 10
_MAX_BACKOFF = 2
_MAX_RELIST_DELAY = 30


@dataclass(frozen=True)
class Query:
    type: ResourceType
    namespace: str = ""
    selectors: dict[str, str] = field(default_factory=dict)
    """`labelSelector` and `fieldSelector`."""
    accept: str = JSON
    """The media type in which each object is sent."""


class Event(Wire):
    type: str
    object: Raw


class Sink(Protocol):
    async def relist(self, client: Client, query: Query) -> str:
        """Replaces the cached objects with a fresh list, and returns its resourceVersion."""

    def apply(self, event: Event) -> str:
        """Handles a change or a bookmark, and returns its resourceVersion."""

    def fail(self, error: KubeError) -> None:
        """Reports an error. The cached objects may be out of date until the next list."""


_events = msgspec.json.Decoder(Event)


async def watch_events(client: Client, query: Query, since: str) -> AsyncGenerator[list[Event]]:
    """The events of one watch request, in batches. Raises ApiError 410 if `since` is too old."""
    timeout = random.randint(*_TERM_SECONDS)
    params = {
        **query.selectors,
        "watch": "true",
        "allowWatchBookmarks": "true",
        "resourceVersion": since,
        "timeoutSeconds": str(timeout),
    }
    path = query.type.path(query.namespace)
    stream = client.lines(path, params, query.accept, timeout + _GRACE_SECONDS)
    async with contextlib.aclosing(stream):
        async for lines in stream:
            try:
                events = [_events.decode(line) for line in lines]
            except msgspec.DecodeError:
                raise InvalidResponse(client.endpoint.server) from None
            if events[-1].type == "ERROR":
                raise ApiError(bytes(events[-1].object))
            yield events


async def list_and_watch(client: Client, query: Query, sink: Sink) -> None:
    """Sends lists and events to the sink. Raises ApiError once the type is not served.

    Only a watch that ended cleanly is resumed. After a failure we list again, because the server
    may have been rebuilt or restored, and then its resourceVersions are unrelated to ours.
    """
    since: str | None = None
    failures = 0
    while True:
        started = listed = time.monotonic()
        try:
            if not since:
                since = await sink.relist(client, query)
                listed = time.monotonic()
            async with contextlib.aclosing(watch_events(client, query, since)) as stream:
                async for events in stream:
                    for event in events:
                        since = sink.apply(event)
        except msgspec.DecodeError:
            since = None
            sink.fail(InvalidResponse(client.endpoint.server))
        except KubeError as error:
            since = None
            code = error.code if isinstance(error, ApiError) else 0
            # One expiry is routine, but a cache that keeps expiring is not current.
            if code != 410 or failures:
                sink.fail(error)
            if code == 404:
                raise
        failures = 0 if time.monotonic() - listed > _GRACE_SECONDS else failures + 1
        if failures:
            await asyncio.sleep(_retry_delay(failures, list_seconds=listed - started))


def _retry_delay(failures: int, list_seconds: float) -> float:
    """If lists succeed but watches keep failing, the delay grows with the time a list takes."""
    relist_delay = min(list_seconds * (failures - 1), _MAX_RELIST_DELAY)
    return max(backoff(failures - 1, _MAX_BACKOFF), relist_delay)
