"""A loopback TCP proxy that adds latency in front of an API server."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from yarl import URL

from benchmarks.server import Endpoint


class DelayProxy:
    """Delays every byte by half the round trip in each direction, without limiting bandwidth."""

    round_trip = 0.0

    @asynccontextmanager
    async def to(self, endpoint: Endpoint) -> AsyncIterator[Endpoint]:
        target = URL(endpoint.url)
        relays: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            relays.add(asyncio.create_task(self._relay(reader, writer, target)))

        listener = await asyncio.start_server(accept, "127.0.0.1", 0, backlog=1024)
        try:
            port = listener.sockets[0].getsockname()[1]
            yield replace(endpoint, url=str(target.with_port(port)))
        finally:
            listener.close()
            for relay in relays:
                relay.cancel()
            await asyncio.gather(*relays, return_exceptions=True)

    async def _relay(
        self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter, target: URL
    ) -> None:
        try:
            from_server, to_server = await asyncio.open_connection(target.host, target.port)
            await asyncio.gather(
                self._carry(from_client, to_server), self._carry(from_server, to_client)
            )
        finally:
            to_client.close()

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A queue rather than a timer for each chunk: timers that fall due together may swap.
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def receive() -> None:
            with suppress(ConnectionError):
                while chunk := await reader.read(2**18):
                    under_way.put_nowait((time.monotonic() + self.round_trip / 2, chunk))
            under_way.put_nowait((0, b""))

        async def deliver() -> None:
            while True:
                due, chunk = await under_way.get()
                await asyncio.sleep(due - time.monotonic())
                if not chunk or writer.is_closing():
                    return
                writer.write(chunk)

        try:
            await asyncio.gather(receive(), deliver())
        finally:
            writer.close()
