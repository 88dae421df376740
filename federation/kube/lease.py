"""A lock with one holder at a time. A holder that stops renewing it loses it.

Clocks on different machines are never compared. The holder trusts its claim for `renew_deadline`
after sending it. A peer waits for the longer `duration` after first seeing it. The difference is
the time that a write in flight has to reach its server.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
import structlog

from federation.kube.client import Client
from federation.kube.errors import ApiError, KubeError, TimedOut
from federation.kube.informer import Informer
from federation.kube.tasks import backoff, wait_for
from federation.kube.watch import Query
from federation.objects import Json, Key, Object, ResourceType, Wire

log = structlog.get_logger()

LEASES = ResourceType("coordination.k8s.io", "v1", "leases", "Lease")
LEADER_ANNOTATION = "control-plane.alpha.kubernetes.io/leader"

_RELEASE_SECONDS = 2
_MAX_BACKOFF = 1
# Linux's monotonic clock stops while the machine is suspended, but a peer's clock keeps running.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Fenced(KubeError):
    """A write was not sent, because another process may be the writer by now."""


@dataclass(frozen=True)
class LeaseTiming:
    duration: float
    renew_deadline: float
    retry_period: float

    @property
    def renew_every(self) -> float:
        return min(self.retry_period, self.renew_deadline / 2)


class Claim(Wire):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class _AnnotatedClaim(Claim):
    lease_transitions: int = msgspec.field(default=0, name="leaderTransitions")


class Lock(Object):
    spec: Claim = msgspec.field(default_factory=Claim)


class LeaseLock:
    type_ = LEASES

    def read(self, lock: Lock) -> Claim:
        return lock.spec

    def write(self, claim: Claim) -> Json:
        # Always send holderIdentity: a merge patch that omits an empty one keeps the old holder.
        return {"spec": {**msgspec.to_builtins(claim), "holderIdentity": claim.holder_identity}}


@dataclass(frozen=True)
class AnnotationLock:
    """The lock of older Go controllers, on a ConfigMap or an Endpoints."""

    type_: ResourceType

    def read(self, lock: Lock) -> Claim:
        try:
            text = lock.metadata.annotations[LEADER_ANNOTATION]
            return msgspec.json.decode(text, type=_AnnotatedClaim)
        except (KeyError, msgspec.DecodeError):
            return Claim()

    def write(self, claim: Claim) -> Json:
        text = msgspec.json.encode(_AnnotatedClaim(*msgspec.structs.astuple(claim))).decode()
        return {"metadata": {"annotations": {LEADER_ANNOTATION: text}}}


class Lease:
    """Run `watch` in the background, call `acquire` and then `keep`, and `fence` before each write.

    The watch only wakes us up. Every decision is based on a live read or a conditional write.
    """

    lock_kind: LeaseLock | AnnotationLock = LeaseLock()
    """The type of object that stores a claim, and where in that object it is stored."""

    def __init__(self, client: Client, key: Key, identity: str, timing: LeaseTiming) -> None:
        self.key = key
        self.identity = identity
        self.timing = timing
        self.peer = ""
        """The other holder that made our last attempt fail, if any."""
        self._client = client
        self._held_until = -math.inf
        self._peer_until = -math.inf
        self._peer_version = ""
        self._written: Lock | None = None
        self._changed = asyncio.Event()

    @property
    def held(self) -> bool:
        return _now() < self._held_until

    def fence(self) -> None:
        if not self.held:
            raise Fenced(f"this process no longer holds the lock {self.key[1]}")

    async def watch(self) -> None:
        def changed(_: Lock | None, lock: Lock | None) -> None:
            holder = self.lock_kind.read(lock).holder_identity if lock else ""
            if not holder or self._is_peer(holder):
                self._changed.set()

        query = Query(self.lock_kind.type_, self.key[0], name_selector(self.key[1]))
        await Informer(msgspec.json.Decoder(Lock).decode, changed).run(self._client, query)

    async def attempt(self) -> bool:
        """Takes or renews the lock. False if a peer holds it; KubeError if we cannot tell."""
        left = self._held_until - _now() if self.held else math.inf
        try:
            async with asyncio.timeout(min(left, self.timing.renew_deadline)):
                while True:
                    try:
                        return await self._attempt()
                    except _Conflict:
                        continue
        except TimeoutError:
            raise TimedOut(f"{self._client.endpoint.server} did not answer in time") from None

    async def acquire(self, on_wait: Callable[[], None] = lambda: None) -> None:
        """Returns once the lock is ours. Calls `on_wait` whenever a different peer holds it."""
        failures, known_peer = 0, ""
        while True:
            try:
                if await self.attempt():
                    return
                if self.peer != known_peer:
                    known_peer = self.peer
                    on_wait()
                failures, pause = 0, self._peer_until - _now()
            except KubeError as error:
                if not failures:
                    log.warning("cannot take the lock", lock=self.key[1], error=str(error))
                failures, pause = failures + 1, backoff(failures, _MAX_BACKOFF)
            await wait_for(self._changed, pause)

    async def keep(self) -> None:
        """Renews the lock, and returns once it is lost."""
        failures = 0
        while self.held:
            left = self._held_until - _now()
            due = left - self.timing.renew_deadline + self.timing.renew_every
            pause = min(backoff(failures, _MAX_BACKOFF), left) if failures else due
            await wait_for(self._changed, None if pause == math.inf else pause)
            try:
                if self.held:
                    await self.attempt()
                failures = 0
            except KubeError as error:
                if not failures:
                    log.warning("cannot renew the lock", lock=self.key[1], error=str(error))
                failures += 1

    async def release(self) -> None:
        """Lets a peer take the lock at once. Call it only after the last write."""
        self._held_until, self._written = -math.inf, None
        try:
            async with asyncio.timeout(_RELEASE_SECONDS):
                while lock := await self._read():
                    if self.lock_kind.read(lock).holder_identity != self.identity:
                        return
                    try:
                        await self._write(lock, Claim())
                        return
                    except _Conflict:
                        continue
        except (KubeError, TimeoutError) as error:
            log.warning("leaving the lock to run out", lock=self.key[1], error=str(error))

    def _is_peer(self, holder: str) -> bool:
        return holder not in ("", self.identity)

    async def _attempt(self) -> bool:
        lock, self._written = self._written, None
        lock = lock or await self._read()
        # A peer's claim still counts after the lock is deleted: the peer may not have noticed yet.
        if lock:
            self._observe(lock)
        if _now() < self._peer_until:
            self._held_until = -math.inf
            return False
        self.peer = ""
        await self._take(lock)
        return True

    def _observe(self, lock: Lock) -> None:
        claim = self.lock_kind.read(lock)
        if not self._is_peer(claim.holder_identity):
            self._peer_until = -math.inf
        elif lock.metadata.resource_version != self._peer_version:
            self.peer, self._peer_version = claim.holder_identity, lock.metadata.resource_version
            self._peer_until = _now() + (claim.lease_duration_seconds or self.timing.duration)

    async def _take(self, lock: Lock | None) -> None:
        old = self.lock_kind.read(lock) if lock else Claim()
        renewing = old.holder_identity == self.identity
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = Claim(
            self.identity,
            math.ceil(self.timing.duration),
            old.acquire_time if renewing else now,
            now,
            old.lease_transitions + (lock is not None and not renewing),
        )
        sent = _now()
        self._written = await self._write(lock, claim)
        self._held_until = sent + self.timing.renew_deadline

    async def _read(self) -> Lock | None:
        return await self._client.read(self.lock_kind.type_, self.key, Lock)

    async def _write(self, lock: Lock | None, claim: Claim) -> Lock:
        type_, body = self.lock_kind.type_, self.lock_kind.write(claim)
        metadata = body.setdefault("metadata", {})
        try:
            if lock:
                metadata["resourceVersion"] = lock.metadata.resource_version
                answer = await self._client.patch(type_, self.key, body)
            else:
                metadata["name"] = self.key[1]
                answer = await self._client.create(type_, self.key[0], body)
        except ApiError as error:
            if error.code == 409 or (lock and error.code == 404):
                raise _Conflict from None
            raise
        return self._client.decode(answer, Lock)


class _Conflict(Exception):
    """The lock changed between our read and our write."""


def name_selector(name: str) -> dict[str, str]:
    """Selects one object. RBAC can limit such a list or watch by `resourceNames`."""
    return {"fieldSelector": f"metadata.name={name}"}


def _now() -> float:
    return time.clock_gettime(_CLOCK)
