"""Credentials that a plugin or an OIDC provider issues."""

import asyncio
import contextlib
import os
import sys
import time
from datetime import datetime

import msgspec

from federation.kube.access import Credential
from federation.kube.errors import KubeError
from federation.objects import Json, Wire

_DEADLINE_SECONDS = 60
_DEFAULT_TTL_SECONDS = 300
_REFRESH_MARGIN_SECONDS = 10


class Variable(Wire):
    name: str
    value: str = ""


class Plugin(Wire):
    """The `exec` section of a kubeconfig's user."""

    api_version: str
    command: str
    args: list[str] = []
    env: list[Variable] = []
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False


class _ExecCredentialStatus(Wire):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(Wire):
    status: _ExecCredentialStatus


async def run_plugin(plugin: Plugin, cluster_info: Json) -> Credential:
    """Errors never quote the plugin's output. As with kubectl, it writes to our stderr."""
    output = await _output_of(plugin, cluster_info)
    try:
        issued = msgspec.json.decode(output, type=_ExecCredential).status
    except (msgspec.DecodeError, UnicodeDecodeError):
        issued = _ExecCredentialStatus()
    pair = f"{issued.client_certificate_data}\n{issued.client_key_data}".strip()
    if not (issued.token or pair):
        raise _failure(plugin, "printed no ExecCredential; run it by hand to see why")
    expires = time.time() + _DEFAULT_TTL_SECONDS
    if issued.expiration_timestamp:
        expires = issued.expiration_timestamp.timestamp() - _REFRESH_MARGIN_SECONDS
    return Credential(issued.token, pair.encode(), expires=expires)


async def _output_of(plugin: Plugin, cluster_info: Json) -> bytes:
    interactive = plugin.interactive_mode != "Never" and sys.stdin.isatty()
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = cluster_info
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={
                **os.environ,
                **{variable.name: variable.value for variable in plugin.env},
                "KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode(),
            },
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except (OSError, ValueError) as error:
        raise _failure(plugin, f"cannot start ({error}); check that it is installed") from None
    try:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise _failure(plugin, f"took over {_DEADLINE_SECONDS}s; run it by hand") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise _failure(plugin, f"exited with status {process.returncode}; see its output on stderr")
    return output


def _failure(plugin: Plugin, what: str) -> KubeError:
    return KubeError(f"the credential plugin {plugin.command} {what}")


async def run_auth_provider(auth_provider: Json) -> Credential:
    # The import costs 0.4 s and 40 MiB, which only those who use a provider should pay.
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config import ConfigException, load_kube_config_from_dict

    configuration = Configuration()
    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": "unused"}}],
        "users": [{"name": "only", "user": {"auth-provider": auth_provider}}],
    }
    try:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            await load_kube_config_from_dict(kubeconfig, client_configuration=configuration)
    except (ConfigException, OSError, ValueError) as error:
        raise KubeError(f"the auth-provider failed: {str(error) or 'timed out'}") from None
    token = configuration.api_key.get("BearerToken", "").removeprefix("Bearer ")
    return Credential(token, expires=time.time() + _DEFAULT_TTL_SECONDS)
