"""Kubernetes Events, written in the background. The same Event is sent once in ten minutes."""

import time

import structlog

from federation.kube.client import METADATA, Client
from federation.kube.clock import Clock
from federation.kube.errors import KubeError
from federation.kube.queue import WorkQueue
from federation.objects import EVENTS, Metadata, ResourceType

log = structlog.get_logger()

_QUIET_SECONDS = 600
_MOST_REMEMBERED = 4096
_MOST_WAITING = 50_000
_LONGEST_MESSAGE = 1024

_Event = tuple[ResourceType, str, str, str, str, str, bool]


class Recorder:
    def __init__(self, client: Client, component: str, clock: Clock) -> None:
        self.queue = WorkQueue[_Event]("events", limit=2, group=lambda event: event[1])
        self._client = client
        self._component = component
        self._clock = clock
        self._sent: dict[_Event, float] = {}

    def record(
        self, type_: ResourceType, about: Metadata, reason: str, message: str, warning: bool = False
    ) -> None:
        message = message[:_LONGEST_MESSAGE]
        event = type_, about.namespace, about.name, about.uid, reason, message, warning
        now = self._clock.monotonic()
        if now < self._sent.get(event, 0) or len(self.queue) >= _MOST_WAITING:
            return
        self._sent[event] = now + _QUIET_SECONDS
        if len(self._sent) > _MOST_REMEMBERED:
            del self._sent[next(iter(self._sent))]
        self.queue.add(event)

    async def run(self) -> None:
        await self.queue.run(self._write)

    async def _write(self, event: _Event) -> None:
        resource, namespace, name, uid, reason, message, warning = event
        now = self._clock.timestamp()
        body = {
            "metadata": {"name": f"{uid}.{time.time_ns():x}"},
            "involvedObject": {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "namespace": namespace,
                "name": name,
                "uid": uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._client.create(EVENTS, namespace or "default", body, accept=METADATA)
        except KubeError as error:
            log.debug("event not recorded", reason=reason, namespace=namespace, error=str(error))
