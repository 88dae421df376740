"""From a KubeFedCluster and its Secret to a way into the member.

Whoever writes the Secret is trusted less than the operator: it cannot make us read a file, run a
command that was not allowed, or skip a TLS check. No error quotes it.
"""

from collections.abc import Collection
from contextlib import suppress

import msgspec
import yaml
from cryptography import x509

from federation.api.cluster import Cluster, Secret
from federation.clusters import allowlist
from federation.clusters.tokens import claims_of
from federation.errors import UserError
from federation.kube import kubeconfig
from federation.kube.access import Access, Endpoint
from federation.kube.kubeconfig import ClusterSection, UserSection

TOKEN = "token"
PROXY_URL = "proxy-url"
SERVER_NAME = "tls-server-name"
_KUBECONFIG_KEYS = "value", "kubeconfig"
_LARGEST_KUBECONFIG = 128 * 1024
_DEEPEST_KUBECONFIG = 20


def access_to(cluster: Cluster, secret: Secret | None, allowed_plugins: Collection[str]) -> Access:
    """Raises UserError, in words that are safe to publish, if the two do not make one."""
    spec = cluster.spec
    if secret is None:
        raise UserError(f"Secret {spec.secret_ref.name} does not exist; create it or join again")
    connection, user = _contents(secret)
    if problem := _objection(connection, user, allowed_plugins):
        raise UserError(f"the kubeconfig in Secret {spec.secret_ref.name} {problem}")
    if user.exec:
        user.exec = msgspec.structs.replace(user.exec, interactive_mode="Never")
    disabled = spec.disabled_tls_validations
    endpoint = Endpoint(
        kubeconfig.server_url(spec.api_endpoint),
        spec.ca_bundle or connection.certificate_authority_data,
        _text(secret, SERVER_NAME) or connection.tls_server_name,
        kubeconfig.proxy_url(_text(secret, PROXY_URL) or spec.proxy_url or connection.proxy_url),
        verify="*" not in disabled,
        verify_name="SubjectName" not in disabled,
        verify_time="ValidityPeriod" not in disabled,
    )
    return Access(endpoint, kubeconfig.credentials_of(user, endpoint))


def expiry_of(secret: Secret) -> float | None:
    """When its token or certificate ends, on the wall clock. None if never, or if unknown."""
    try:
        _, user = _contents(secret)
    except UserError:
        return None
    ends = [claims_of(user.token).expires]
    with suppress(ValueError, x509.InvalidVersion):
        chain = x509.load_pem_x509_certificates(user.client_certificate_data)
        ends += [certificate.not_valid_after_utc.timestamp() for certificate in chain]
    return min((end for end in ends if end is not None), default=None)


def token_in(secret: Secret) -> str:
    return _text(secret, TOKEN)


def _text(secret: Secret, key: str) -> str:
    return secret.data.get(key, b"").decode("utf-8-sig", errors="replace").strip()


def _contents(secret: Secret) -> tuple[ClusterSection, UserSection]:
    name, data = secret.metadata.name, secret.data
    if token := token_in(secret):
        return ClusterSection(), UserSection(token=token)
    if data.get("tls.crt") and data.get("tls.key"):
        pair = UserSection(client_certificate_data=data["tls.crt"], client_key_data=data["tls.key"])
        return ClusterSection(), pair
    for key in _KUBECONFIG_KEYS:
        if text := data.get(key):
            return _only_context(text, f"`{key}` in Secret {name}")
    raise UserError(
        f"Secret {name} has no `token`, no `tls.crt` with `tls.key`, and no kubeconfig in "
        "`value` or `kubeconfig`; add one or join again"
    )


def _only_context(text: bytes, source: str) -> tuple[ClusterSection, UserSection]:
    if len(text) > _LARGEST_KUBECONFIG or not _is_plain(text):
        raise UserError(
            f"{source} is over {_LARGEST_KUBECONFIG // 1024} KiB, deeply nested or uses YAML "
            "tags or aliases; write it with `kubectl config view --minify --flatten`"
        )
    config = kubeconfig.parse(text, source)
    try:
        chosen = config.select(config.contexts[0].name if len(config.contexts) == 1 else None)
    except UserError:
        raise UserError(f"{source} has no complete current context; give it one") from None
    return chosen.cluster, chosen.user


def _is_plain(text: bytes) -> bool:
    """Loading anything else could exhaust the stack or the memory that all members share."""
    depth = 0
    with suppress(yaml.YAMLError):  # Loading stops at the same place, and reports it.
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            exotic = isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None)
            if exotic or depth > _DEEPEST_KUBECONFIG:
                return False
    return True


def _objection(
    connection: ClusterSection, user: UserSection, allowed_plugins: Collection[str]
) -> str | None:
    files = {
        "certificate-authority": connection.certificate_authority,
        "client-certificate": user.client_certificate,
        "client-key": user.client_key,
        "tokenFile": user.token_file,
    }
    if named := [field for field, path in files.items() if path]:
        return f"names a local file in `{named[0]}`, which is never read; embed the contents"
    if user.auth_provider:
        return "uses an auth-provider, which is never run; use a token, certificate or plugin"
    if user.exec and not allowlist.allows(allowed_plugins, user.exec):
        return (
            "runs a credential plugin that is not allowed; give its whole command line, "
            "with any variables, to --allow-credential-plugin"
        )
    if not (user.token or user.client_certificate_data or user.exec):
        return "holds no credentials; give its user a token, certificate or plugin"
    return None
