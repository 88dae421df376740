"""HTTP to one API server: authentication, deadlines and throttling."""

import asyncio
import functools
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Self
from urllib.parse import quote, urlencode

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from federation import __version__
from federation.kube.access import Access, Credential, tls_context
from federation.kube.errors import ApiError, KubeError, TimedOut, Unreachable
from federation.kube.nesting import without_deep_parts

JSON = "application/json"
DEADLINE_SECONDS = 30.0
# Under the minute after which many load balancers drop an idle connection, some silently.
_IDLE_SECONDS = 50
_MAX_RETRIES = 3
_MAX_RETRY_AFTER = 10
# aiohttp raises RuntimeError when we read from a session that is closing, and HttpProcessingError
# for a damaged chunk.
_CONNECTION_ERRORS = aiohttp.ClientError, OSError, RuntimeError, HttpProcessingError

Params = Mapping[str, str]


class Transport:
    """Use as an async context manager. The hooks may be set at any time."""

    def __init__(self, access: Access, agent: str = "federation") -> None:
        self.endpoint = access.endpoint
        self.credentials = access.credentials
        self.before_write: Callable[[], None] = lambda: None
        """Runs just before each write is sent, and may raise to stop it."""
        self.observers: list[Callable[[str, int, float], None]] = []
        """Called with the method, the status code (0 if no answer) and the seconds taken."""
        self._agent = f"{agent}/{__version__}"
        self._server = self.endpoint.server.rstrip("/")
        self._credential: Credential | None = None
        self._headers: list[tuple[str, str]] = []
        self._tls: ssl.SSLContext | None = None

    async def __aenter__(self) -> Self:
        proxy = self.endpoint.proxy
        # No connection limit: each watch holds one, and callers bound their own concurrency.
        if proxy.startswith("socks"):
            from aiohttp_socks import ProxyConnector

            connector: aiohttp.TCPConnector = ProxyConnector.from_url(proxy, limit=0)
            proxy = ""
        else:
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS)
        self._session = aiohttp.ClientSession(
            connector=connector,
            proxy=proxy or None,
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            request_class=_guarded_request(lambda: self.before_write()),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        body: bytes | None = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float = DEADLINE_SECONDS,
    ) -> bytes:
        """Returns the body of a 2xx answer, cut to DEEPEST_ANSWER. `path` must be escaped."""
        headers = [("Accept", accept)]
        if body is not None:
            headers.append(("Content-Type", content_type))
        try:
            async with asyncio.timeout(timeout):
                async with await self._open(method, path, params, body, headers) as response:
                    return without_deep_parts(await response.read())
        except _CONNECTION_ERRORS as error:
            raise self._unreachable(method, error, timeout) from None

    async def lines(
        self, path: str, params: Params, accept: str, timeout: float
    ) -> AsyncGenerator[list[bytes]]:
        """Streams an answer as batches of whole lines, of any length."""
        deadline = asyncio.get_running_loop().time() + timeout
        try:
            async with asyncio.timeout(min(timeout, DEADLINE_SECONDS)):
                response = await self._open("GET", path, params, None, [("Accept", accept)])
            async with response:
                unfinished: list[bytes] = []
                while True:
                    async with asyncio.timeout_at(deadline):
                        chunk = await response.content.readany()
                    if not chunk:
                        return
                    *whole, rest = chunk.split(b"\n")
                    if whole:
                        whole[0] = b"".join([*unfinished, whole[0]])
                        unfinished.clear()
                        yield [without_deep_parts(line) for line in whole]
                    unfinished.append(rest)
        except _CONNECTION_ERRORS as error:
            raise self._unreachable("GET", error, timeout) from None

    async def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: bytes | None,
        headers: list[tuple[str, str]],
    ) -> aiohttp.ClientResponse:
        query = _query(*params.items()) if params else ""
        retries, renewed = 0, False
        while True:
            credential = await self.credentials.get()
            if credential is not self._credential:
                self._set_credential(credential)
            started = time.monotonic()
            response = await self._send(method, path + query, body, self._headers + headers)
            for observe in self.observers:
                observe(method, response.status, time.monotonic() - started)
            if response.status < 300:
                return response
            async with response:
                error = ApiError(await response.read(), response.status)
            pause = _retry_after(response)
            if pause is not None and retries < _MAX_RETRIES:
                retries += 1
                await asyncio.sleep(pause)
            elif error.code == 401 and not renewed and self.credentials.reject(credential):
                renewed = True
            else:
                raise error

    async def _send(
        self, method: str, target: str, body: bytes | None, headers: list[tuple[str, str]]
    ) -> aiohttp.ClientResponse:
        try:
            return await self._session.request(
                method,
                URL(self._server + target, encoded=True),
                data=body,
                headers=headers,
                ssl=self._tls or True,
                server_hostname=self.endpoint.server_name or None,
                allow_redirects=False,
            )
        except (OSError, KubeError):
            raise
        except Exception as error:
            # A malformed URL and a SOCKS failure each have exceptions of their own.
            raise aiohttp.ClientError(str(error)) from None

    def _set_credential(self, credential: Credential) -> None:
        if not credential.token.isprintable():
            raise KubeError(f"the token for {self._server} holds a control character; replace it")
        if not self._credential or credential.certificate != self._credential.certificate:
            self._tls = tls_context(self.endpoint, credential.certificate)
        self._credential = credential
        self._headers = [("User-Agent", self._agent), *credential.impersonate]
        if credential.token:
            self._headers.append(("Authorization", f"Bearer {credential.token}"))

    def _unreachable(self, method: str, error: Exception, timeout: float) -> Unreachable:
        timed_out = isinstance(error, TimeoutError)
        for observe in self.observers:
            observe(method, 0, timeout if timed_out else 0)
        if timed_out:
            return TimedOut(f"{self._server} did not answer within {timeout:g}s")
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = str(error.certificate_error)
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = error.strerror or str(error.os_error)
        else:
            cause = str(error) or type(error).__name__
        if self.endpoint.proxy:
            cause = cause.replace(self.endpoint.proxy, "the proxy")
        return Unreachable(f"cannot reach {self._server}: {cause}")


@functools.lru_cache(maxsize=16)
def _query(*params: tuple[str, str]) -> str:
    return f"?{urlencode(params, quote_via=quote)}"


def _guarded_request(before_write: Callable[[], None]) -> type[aiohttp.ClientRequest]:
    """A request class that calls `before_write` once connected, just before it sends a write.

    Any earlier is too soon: connecting can be slow, and aiohttp resends a PUT or DELETE whose
    connection broke.
    """

    class GuardedRequest(aiohttp.ClientRequest):
        async def send(self, conn: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
            if self.method not in ("GET", "CONNECT"):
                before_write()
            return await super().send(conn)

    return GuardedRequest


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    """Seconds to wait before retrying, or None if the error should go to the caller."""
    header = response.headers.get("Retry-After", "")
    # A write that ended in a 5xx may have landed.
    if response.status == 429 or (header and response.status >= 500 and response.method == "GET"):
        return min(float(header) if header.isdecimal() else 1, _MAX_RETRY_AFTER)
    return None
