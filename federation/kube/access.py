"""The address of one API server, its TLS settings, and the credentials to use there."""

import asyncio
import math
import ssl
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from federation.kube.errors import KubeError

_X509_NO_CHECK_TIME = 0x200000
_TOKEN_FILE_SECONDS = 60


@dataclass(frozen=True)
class Endpoint:
    server: str
    ca: bytes = b""
    """In PEM. If empty, the system's root certificates are used."""
    server_name: str = ""
    proxy: str = field(default="", repr=False)
    verify: bool = True
    verify_name: bool = True
    verify_time: bool = True


@dataclass(frozen=True, repr=False)
class Credential:
    token: str = ""
    certificate: bytes = b""
    """A client certificate and its key, both PEM."""
    impersonate: tuple[tuple[str, str], ...] = ()
    expires: float = math.inf
    """As Unix time."""


class CredentialProvider:
    """Fetches a new credential when the last has expired. Concurrent callers share one fetch."""

    def __init__(self, source: Credential | Callable[[], Awaitable[Credential]]) -> None:
        self._fetch = None if isinstance(source, Credential) else source
        self._current = source if isinstance(source, Credential) else Credential(expires=0)
        self._lock = asyncio.Lock()

    async def get(self) -> Credential:
        if self._fetch and self._current.expires <= time.time():
            async with self._lock:
                if self._current.expires <= time.time():
                    self._current = await self._fetch()
        return self._current

    def reject(self, credential: Credential) -> bool:
        """Drops a credential that the server refused. Returns whether a new one can be fetched."""
        if self._fetch and credential is self._current:
            self._current = Credential(expires=0)
        return self._fetch is not None


@dataclass(frozen=True)
class Access:
    endpoint: Endpoint
    credentials: CredentialProvider


def read_token_file(path: Path) -> Credential:
    try:
        token = path.read_text().strip()
    except OSError as error:
        raise KubeError(f"cannot read the token in {path}: {error.strerror}") from None
    return Credential(token, expires=time.time() + _TOKEN_FILE_SECONDS)


def tls_context(endpoint: Endpoint, certificate: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = endpoint.verify and endpoint.verify_name
    # As in Go, a CA bundle may hold an intermediate or the server's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not endpoint.verify:
        context.verify_mode = ssl.CERT_NONE
    if not endpoint.verify_time:
        context.verify_flags |= _X509_NO_CHECK_TIME
    try:
        if endpoint.ca:
            context.load_verify_locations(cadata=endpoint.ca.decode("ascii", errors="ignore"))
        elif endpoint.verify:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise KubeError(f"the CA bundle for {endpoint.server} holds no PEM certificate") from None
    if certificate:
        with tempfile.NamedTemporaryFile() as file:
            file.write(certificate)
            file.flush()
            try:
                # With no password given, OpenSSL would prompt for one.
                context.load_cert_chain(file.name, password=b"")
            except ssl.SSLError:
                raise KubeError(
                    f"the client certificate for {endpoint.server} is not an unencrypted PEM pair"
                ) from None
    return context
