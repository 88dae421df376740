"""A loopback proxy that ends TLS and forwards to a real API server, through any faults."""

import asyncio
import ssl
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import uuid4

import aiohttp
from aiohttp import web
from yarl import URL

from federation.sandbox import reserve_port

_REQUEST_HEADERS = ("Accept", "Accept-Encoding", "Authorization", "Content-Type", "User-Agent")
_ANSWER_HEADERS = ("Content-Encoding", "Content-Type", "Retry-After")


class Reset(Exception):
    """Raised by a fault to drop the client's connection."""


class End(Exception):
    """Raised by a fault to end a watch cleanly."""


@dataclass
class Call:
    """One request, which a fault may alter on its way."""

    method: str
    url: URL
    headers: dict
    body: bytes
    id: str = field(default_factory=lambda: str(uuid4()))
    """Also its id in the server's audit log."""

    @property
    def is_watch(self):
        return "watch" in self.url.query

    @property
    def is_write(self):
        return self.method != "GET"


class Fault:
    """Affects at most `times` of the calls that `where` accepts. This base only records them."""

    resets_connections = False

    def __init__(self, where=lambda call: True, times=None):
        self.struck = deque()
        self.over = asyncio.Event()
        self._where = where
        self._times = times

    def strikes(self, call):
        if len(self.struck) == self._times or not (self.concerns(call) and self._where(call)):
            return False
        self.struck.append(call)
        return True

    def concerns(self, call):
        return True

    async def on_request(self, call, send):
        """Returns an answer to give in the server's place, or None to go on.

        `send()` starts the call on its way to the server, and returns that task.
        """

    async def on_event(self, call, line, stream):
        """Comes before each line of a watch, and with an empty line when the fault begins."""


class Proxy:
    """Use as a context manager. It serves the API server's own certificate at `server`."""

    def __init__(self, plane):
        self._port = reserve_port()
        self.server = f"https://127.0.0.1:{self._port}"
        self.unanswered = set()
        """The ids of the writes that went to the server, but whose answer never came back."""
        self._plane = plane
        self._faults = []
        self._watches = set()
        self._under_way = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def suffering(self, fault):
        self._run(self._begin(fault))
        try:
            yield fault
        finally:
            self._run(self._end(fault))

    @property
    def writes_under_way(self):
        return list(self._under_way.values())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        keys = self._plane.credentials
        trust = ssl.create_default_context(cafile=keys.ca_file)
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trust),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            skip_auto_headers=_REQUEST_HEADERS,
            read_bufsize=2**23,
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(keys.serving_file)
        self._http = web.Server(self._serve, handler_cancellation=True, access_log=None)
        self._listener = await self._loop.create_server(
            self._http, "127.0.0.1", self._port, ssl=tls
        )

    async def _stop(self):
        self._listener.close()
        self._reset_all()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._upstream.close()

    async def _begin(self, fault):
        self._faults.append(fault)
        if fault.resets_connections:
            self._reset_all()
        for lines in self._watches:
            lines.put_nowait(b"")

    async def _end(self, fault):
        self._faults.remove(fault)
        fault.over.set()

    def _reset_all(self):
        for connection in self._http.connections:
            if connection.transport:
                connection.transport.abort()

    async def _serve(self, request):
        try:
            return await self._relay(request)
        except (Reset, aiohttp.ClientError, OSError):
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _relay(self, request):
        headers = {
            name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers
        }
        url = URL(self._plane.server + request.raw_path, encoded=True)
        call = Call(request.method, url, headers, await request.content.read())
        headers["Audit-ID"] = call.id
        faults = list(self._faults)
        for fault in faults:
            if fault.strikes(call):
                answer = await fault.on_request(call, lambda after=0: self._send(call, after))
                if answer is not None:
                    return answer
        if call.is_watch:
            return await self._watch(call, request, faults)
        answer = await asyncio.shield(self._send(call))
        self.unanswered.discard(call.id)
        return answer

    def _send(self, call, after=0):
        """What was sent runs to its end even if the client leaves, and so is audited in full."""

        async def exchange():
            await asyncio.sleep(after)
            async with self._open(call) as answer:
                body = await answer.read()
                return web.Response(status=answer.status, headers=_passed_on(answer), body=body)

        task = asyncio.create_task(exchange())
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        if call.is_write:
            self.unanswered.add(call.id)
            self._under_way[task] = call
            task.add_done_callback(self._under_way.pop)
        return task

    def _open(self, call):
        return self._upstream.request(
            call.method, call.url, headers=call.headers, data=call.body or None
        )

    async def _watch(self, call, request, faults):
        async with self._open(call) as answer:
            stream = web.StreamResponse(status=answer.status, headers=_passed_on(answer))
            await stream.prepare(request)
            lines = asyncio.Queue()
            self._watches.add(lines)
            # A fault that began while the watch was opening has yet to see it.
            if any(fault not in faults for fault in self._faults):
                lines.put_nowait(b"")
            reading = asyncio.create_task(_read_lines(answer, lines))
            try:
                with suppress(End):
                    await self._pass_lines(call, lines, stream)
            finally:
                self._watches.remove(lines)
                reading.cancel()
            return stream

    async def _pass_lines(self, call, lines, stream):
        while isinstance(line := await lines.get(), bytes):
            for fault in list(self._faults):
                await fault.on_event(call, line, stream)
            if line:
                await stream.write(line)
        raise line


async def _read_lines(answer, lines):
    try:
        async for line in answer.content:
            lines.put_nowait(line)
        lines.put_nowait(End())
    except aiohttp.ClientError:
        lines.put_nowait(Reset())


def _passed_on(answer):
    return {name: answer.headers[name] for name in _ANSWER_HEADERS if name in answer.headers}
