"""Kubeconfig files and in-cluster credentials, chosen as kubectl chooses them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import yaml
from yarl import URL

from federation.errors import UserError
from federation.kube.access import Access, Credential, CredentialProvider, Endpoint, read_token_file
from federation.kube.plugins import Plugin, run_auth_provider, run_plugin
from federation.objects import Json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_SOCKS_PORT = 1080


class _Section(msgspec.Struct, rename="kebab"):
    pass


class ClusterSection(_Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class UserSection(_Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    as_user: str = msgspec.field(default="", name="as")
    as_groups: list[str] = []
    exec: Plugin | None = None
    auth_provider: Json | None = None


class _ContextSection(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Section):
    name: str
    cluster: ClusterSection | None = None
    user: UserSection | None = None
    context: _ContextSection | None = None


class Kubeconfig(_Section):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []

    def contexts_at(self, server: str) -> list[str]:
        """The names of the contexts whose cluster has this address."""
        matching = {
            entry.name
            for entry in self.clusters
            if entry.cluster and server_url(entry.cluster.server) == server_url(server)
        }
        return [e.name for e in self.contexts if e.context and e.context.cluster in matching]

    def select(self, name: str | None) -> "ContextConfig":
        """The named or current context. Of two entries with one name, the first counts."""
        name = name or self.current_context
        contexts = {entry.name: entry.context for entry in reversed(self.contexts)}
        if not name or not (context := contexts.get(name)):
            problem = f"no context {name!r}" if name else "no current context"
            choices = ", ".join(sorted(contexts)) or "none"
            raise UserError(f"the kubeconfig has {problem}; choose one of its contexts: {choices}")
        cluster = next((e.cluster for e in self.clusters if e.name == context.cluster), None)
        user = next((e.user for e in self.users if e.name == context.user), None)
        if not (cluster and cluster.server):
            raise UserError(f"context {name!r} needs cluster {context.cluster!r}; add it")
        return ContextConfig(name, context.namespace or "default", cluster, user or UserSection())


@dataclass(frozen=True)
class Context:
    name: str
    """Empty for in-cluster credentials."""
    namespace: str
    access: Access


@dataclass(frozen=True, repr=False)
class ContextConfig:
    name: str
    namespace: str
    cluster: ClusterSection
    user: UserSection

    def open(self) -> Context:
        cluster = self.cluster
        endpoint = Endpoint(
            server_url(cluster.server),
            cluster.certificate_authority_data or _read(cluster.certificate_authority),
            cluster.tls_server_name,
            proxy_url(cluster.proxy_url),
            verify=not cluster.insecure_skip_tls_verify,
        )
        access = Access(endpoint, credentials_of(self.user, endpoint))
        return Context(self.name, self.namespace, access)


def server_url(address: str) -> str:
    return address if "://" in address else f"https://{address}"


def proxy_url(address: str) -> str:
    """Validates a proxy address and adds the default SOCKS port. Empty means no proxy."""
    if not address:
        return ""
    url = checked_url(address, "the proxy", "http", "https", "socks5")
    return str(url if url.port else url.with_port(_SOCKS_PORT))


def checked_url(address: str, what: str, *schemes: str) -> URL:
    """The error does not quote the address, which may hold a password."""
    try:
        url = URL(address)
        if url.scheme in schemes and url.host:
            return url
    except ValueError:
        pass
    examples = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
    raise UserError(f"{what} is not a URL that can be used; write {examples}")


def parse(text: bytes, source: str) -> Kubeconfig:
    # A YAML error quotes the offending line, which may be a credential.
    try:
        document = yaml.load(text, yaml.CSafeLoader)
        return msgspec.convert(without_nulls(document or {}), Kubeconfig)
    except msgspec.ValidationError as error:
        raise UserError(f"{source} is not a kubeconfig: {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"{source} is not valid YAML{where}; mend it") from None


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def load(path: Path | None = None, context: str | None = None) -> Context:
    """Opens a context from `path`, $KUBECONFIG or ~/.kube/config, or else in-cluster config."""
    in_pod = not path and not context and "KUBERNETES_SERVICE_HOST" in os.environ
    if in_pod and not any(file.exists() for file in _search_paths(path)):
        return _in_cluster()
    return read(path).select(context).open()


def read(path: Path | None = None) -> Kubeconfig:
    candidates = _search_paths(path)
    files = [file for file in candidates if file.exists()]
    if not files:
        tried = ", ".join(map(str, candidates))
        raise UserError(f"no kubeconfig at {tried}; name one with --kubeconfig or $KUBECONFIG")
    parts = [_resolve_paths(parse(_read(str(file)), str(file)), file.parent) for file in files]
    return Kubeconfig(
        next((part.current_context for part in parts if part.current_context), ""),
        [entry for part in parts for entry in part.clusters],
        [entry for part in parts for entry in part.users],
        [entry for part in parts for entry in part.contexts],
    )


def _search_paths(path: Path | None) -> list[Path]:
    listed = [Path(part) for part in os.environ.get("KUBECONFIG", "").split(os.pathsep) if part]
    return [file.expanduser() for file in ([path] if path else listed or [Path("~/.kube/config")])]


def _resolve_paths(config: Kubeconfig, folder: Path) -> Kubeconfig:
    """Paths in a kubeconfig are relative to the file that holds them."""

    def resolve(path: str) -> str:
        return path and str(folder.absolute() / path)

    for entry in config.clusters + config.users:
        if cluster := entry.cluster:
            cluster.certificate_authority = resolve(cluster.certificate_authority)
        if user := entry.user:
            user.token_file = resolve(user.token_file)
            user.client_certificate = resolve(user.client_certificate)
            user.client_key = resolve(user.client_key)
            if user.exec and "/" in user.exec.command:
                user.exec.command = resolve(user.exec.command)
    return config


def credentials_of(user: UserSection, endpoint: Endpoint) -> CredentialProvider:
    """Only for a trusted `user`: this reads the files that it names and will run its plugin."""
    certificate = user.client_certificate_data or _read(user.client_certificate)
    if certificate:
        certificate += b"\n" + (user.client_key_data or _read(user.client_key))
    impersonate = [("Impersonate-User", user.as_user)] if user.as_user else []
    impersonate += [("Impersonate-Group", group) for group in user.as_groups]
    static = Credential(user.token, certificate, tuple(impersonate))

    async def fetch() -> Credential:
        if user.token_file:
            fresh = read_token_file(Path(user.token_file))
        elif user.exec:
            cluster_info = {"server": endpoint.server, "certificate-authority-data": endpoint.ca}
            fresh = await run_plugin(user.exec, cluster_info)
        else:
            fresh = await run_auth_provider(user.auth_provider or {})
        return replace(
            fresh, certificate=fresh.certificate or certificate, impersonate=static.impersonate
        )

    refreshable = user.token_file or (not user.token and (user.exec or user.auth_provider))
    return CredentialProvider(fetch if refreshable else static)


def _in_cluster() -> Context:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    cluster = ClusterSection(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        str(SERVICE_ACCOUNT / "ca.crt"),
    )
    namespace = _read(str(SERVICE_ACCOUNT / "namespace")).decode().strip()
    user = UserSection(token_file=str(SERVICE_ACCOUNT / "token"))
    return ContextConfig("", namespace, cluster, user).open()


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
