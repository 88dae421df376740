"""A cache of one collection, kept current by a watch."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import msgspec
import structlog
from msgspec import Raw

from federation.kube.client import METADATA, METADATA_LIST, Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.watch import Event, Query, list_and_watch
from federation.objects import Key, Object, numeric_version

log = structlog.get_logger()
_MISSING_TYPE_RETRY = 1


class Cached(Protocol):
    @property
    def key(self) -> Key: ...
    @property
    def numeric_version(self) -> int: ...


T = TypeVar("T", bound=Cached)
_untyped = msgspec.json.Decoder(Object)


@dataclass(eq=False)
class Informer(Generic[T]):
    """While `synced` is false, an object that is missing from the cache may still exist."""

    parse: Callable[[Raw], T]
    on_change: Callable[[T | None, T | None], None]
    """Given old and new. For a deletion, old is the final state if `synced`, else the last seen."""
    on_state: Callable[[], None] = lambda: None
    """Called when `synced` or `error` changes."""
    wanted: Callable[[Key], bool] = lambda _: True

    def __post_init__(self) -> None:
        self.synced = False
        self.error: KubeError | None = None
        self.listed = asyncio.Event()
        """Set by the first complete list, and never cleared."""
        self._namespaces: dict[str, dict[str, T]] = {}
        self._position = 0

    @property
    def answered(self) -> bool:
        """Whether the server has answered the list request, with objects or with an error."""
        return self.synced or self.error is not None

    def get(self, key: Key) -> T | None:
        names = self._namespaces.get(key[0])
        return names.get(key[1]) if names else None

    def in_namespace(self, namespace: str) -> Mapping[str, T]:
        return self._namespaces.get(namespace, {})

    def __iter__(self) -> Iterator[T]:
        return (item for names in self._namespaces.values() for item in names.values())

    def record_write(self, item: T) -> None:
        """Caches the result of our own write, unless the watch is already past that version."""
        known = self.get(item.key)
        if item.numeric_version > max(self._position, known.numeric_version if known else 0):
            self._store(item)

    def forget(self, item: T) -> None:
        """Drops an object that we deleted, unless the watch has brought a newer version."""
        known = self.get(item.key)
        if known is not None and known.numeric_version <= item.numeric_version:
            self._drop(item.key)

    async def run(self, client: Client, query: Query) -> None:
        while True:
            with contextlib.suppress(ApiError):
                await list_and_watch(client, query, self)
            await asyncio.sleep(_MISSING_TYPE_RETRY)

    async def relist(self, client: Client, query: Query) -> str:
        fresh: dict[Key, T] = {}
        at_start = {item.key: item for item in self}
        accept = METADATA_LIST if query.accept == METADATA else query.accept
        pages = client.pages(query.type, query.namespace, query.selectors, accept)
        async for page in pages:
            items = (self._try_parse(raw) for raw in page.items or ())
            fresh.update((item.key, item) for item in items if item and self.wanted(item.key))
        previous = {item.key: item for item in self}
        self._position = numeric_version(page.metadata.resource_version)
        # Keep only what we wrote during the list. Versions cached earlier may look newer than the
        # list merely because the server was replaced.
        for key, item in previous.items():
            if item is not at_start.get(key) and item.numeric_version > self._position:
                fresh[key] = item
        self._namespaces = {}
        for item in fresh.values():
            self._store(item)
        self.synced = False
        for key in fresh | previous:
            self.on_change(previous.get(key), fresh.get(key))
        self.synced, self.error = True, None
        self.listed.set()
        self.on_state()
        return page.metadata.resource_version

    def apply(self, event: Event) -> str:
        item = None if event.type == "BOOKMARK" else self._try_parse(event.object)
        if item is not None and item.numeric_version:
            key, version = item.key, str(item.numeric_version)
        else:
            untyped = _untyped.decode(event.object)
            key, version = untyped.key, untyped.metadata.resource_version
        self._position = numeric_version(version)
        old = self.get(key)
        if event.type == "BOOKMARK" or (old is not None and old.numeric_version > self._position):
            return version
        if item is not None and event.type != "DELETED" and self.wanted(key):
            self._store(item)
            self.on_change(old, item)
        elif old is not None:
            self._drop(key)
            self.on_change(item or old, None)
        return version

    def fail(self, error: KubeError) -> None:
        changed = str(error) != str(self.error)
        self.synced, self.error = False, error
        if changed:
            self.on_state()

    def _try_parse(self, raw: Raw) -> T | None:
        try:
            return self.parse(raw)
        except msgspec.ValidationError as error:
            log.error("ignoring a malformed object", key=_untyped.decode(raw).key, error=str(error))
            return None

    def _store(self, item: T) -> None:
        namespace, name = item.key
        self._namespaces.setdefault(namespace, {})[name] = item

    def _drop(self, key: Key) -> None:
        names = self._namespaces[key[0]]
        del names[key[1]]
        if not names:
            del self._namespaces[key[0]]
