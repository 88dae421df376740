"""Computes the objects that `join` needs on the host and in the member. It writes nothing."""

from base64 import b64encode
from dataclasses import dataclass, field
from ipaddress import ip_address

import msgspec
from yarl import URL

from federation.admin.host import Host
from federation.admin.members.join_record import (
    Grant,
    JoinRecord,
    account_for,
    has_own_secret,
    other_users,
    record_of,
)
from federation.admin.members.rbac import MemberAccount, ObjectRef
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import Config
from federation.api.durations import seconds
from federation.api.markers import JOINED_WITH, ONLY_NAMESPACE, TOKEN_TTL
from federation.clusters.credentials import PROXY_URL, SERVER_NAME, TOKEN
from federation.errors import UserError
from federation.kube import kubeconfig
from federation.kube.access import Endpoint
from federation.objects import SECRETS, Json
from federation.plan.wrap.dns_names import check_name

_TOKEN_SECONDS = 600, 2**32  # What an API server accepts.


@dataclass(frozen=True)
class JoinOptions:
    """An option that is None keeps its value from an earlier join, if there was one."""

    name: str
    labels: dict[str, str] = field(default_factory=dict)
    host_name: str | None = None
    secret_name: str | None = None
    endpoint: str | None = None
    proxy_url: str | None = None
    grant: Grant | None = None
    grant_namespace: str | None = None
    token_ttl: str | None = None


@dataclass(frozen=True, repr=False)
class JoinPlan:
    """On the host, each body is a merge patch: None removes a field."""

    account: MemberAccount
    token_ttl: str
    """Empty for a token that never expires."""
    in_member: dict[ObjectRef, Json]
    cluster: ObjectRef
    cluster_body: Json
    secret: ObjectRef
    secret_settings: dict[str, bytes]
    warnings: list[str]

    def secret_body(self, token: str) -> Json:
        return self.secret.manifest(
            {"annotations": {TOKEN_TTL: self.token_ttl or None}},
            data={**self.secret_settings, TOKEN: token.encode()},
        )


async def plan_join(host: Host, member: Endpoint, options: JoinOptions) -> JoinPlan:
    """`member` is how the admin's own kubeconfig reaches the cluster."""
    name, namespace = options.name, host.system_namespace
    clusters = await host.clusters()
    config = await host.config()
    if config is None:
        raise UserError(
            f"namespace {namespace} holds no KubeFedConfig; "
            "run `federation install`, or correct --kubefed-namespace"
        )
    existing = next((c for c in clusters if c.metadata.name == name), None)
    earlier = record_of(existing)
    account = account_for(host, name, options.host_name, earlier)
    record = JoinRecord(
        account.name,
        options.grant or earlier.grant,
        _lifetime(options.token_ttl or earlier.token_ttl),
        earlier.endpoint if options.endpoint is None else options.endpoint,
    )
    types = None
    if record.grant == "enabled-types":
        types = [each.target for each in await host.type_configs()]

    only = _only_namespace(options.grant_namespace, existing, config)
    within = namespace if config.spec.scope == "Namespaced" else only

    secret_name = options.secret_name or f"{name}-credentials"
    if existing and not options.secret_name and await has_own_secret(host, existing, clusters):
        secret_name = existing.spec.secret_ref.name
    if others := other_users(secret_name, name, clusters):
        raise UserError(f"Secret {secret_name} is {others[0]}'s; choose another --secret-name")

    server = kubeconfig.server_url(record.endpoint or member.server)
    spec, settings = _connection(server, member, options.proxy_url, existing)
    metadata: Json = {
        "annotations": {
            JOINED_WITH: msgspec.json.encode(record).decode(),
            ONLY_NAMESPACE: only or None,
        }
    }
    if options.labels:
        metadata["labels"] = options.labels
    cluster = ObjectRef(CLUSTERS, (namespace, name))
    return JoinPlan(
        account,
        record.token_ttl,
        account.manifests(within, types, renewable=bool(record.token_ttl)),
        cluster,
        cluster.manifest(metadata, spec=spec | {"secretRef": {"name": secret_name}}),
        ObjectRef(SECRETS, (namespace, secret_name)),
        settings,
        _warnings(spec, [c for c in clusters if c is not existing]),
    )


def _only_namespace(asked: str | None, existing: Cluster | None, config: Config) -> str:
    if asked is None:
        return existing.metadata.annotations.get(ONLY_NAMESPACE, "") if existing else ""
    if asked:
        check_name(asked, "--grant-namespace")
    if config.spec.scope == "Namespaced" and asked not in ("", config.metadata.namespace):
        raise UserError(
            f"this control plane works only in {config.metadata.namespace}; drop --grant-namespace"
        )
    return asked


def _lifetime(duration: str) -> str:
    shortest, longest = _TOKEN_SECONDS
    if not (duration and seconds(duration)):
        return ""
    if not shortest <= seconds(duration) <= longest:
        raise UserError(f"a token cannot last {duration}; give --token-ttl 10m or more, like 24h")
    return duration


def _connection(
    server: str, member: Endpoint, proxy_url: str | None, existing: Cluster | None
) -> tuple[Json, dict[str, bytes]]:
    """The KubeFedCluster's spec, and the settings that only the Secret can hold."""
    if kubeconfig.checked_url(server, "the endpoint", "http", "https").user:
        raise UserError("the endpoint holds a user name; give one without to --endpoint")
    spec: Json = {"apiEndpoint": server, "caBundle": b64encode(member.ca).decode() or None}
    if not member.verify:
        spec["disabledTLSValidations"] = ["*"]
    elif existing and "*" in existing.spec.disabled_tls_validations:
        spec["disabledTLSValidations"] = None

    settings = {SERVER_NAME: member.server_name.encode()} if member.server_name else {}
    # An existing member keeps its proxy: the admin's proxy may differ from the controller's.
    proxy = member.proxy if proxy_url is None and not existing else proxy_url
    if proxy:
        url = URL(kubeconfig.proxy_url(proxy))
        spec["proxyURL"] = str(url.with_user(None))
        if url.user and proxy_url is None:
            raise UserError(
                "the context's proxy-url holds your own credentials, which stay here; "
                "give the controller its own with --proxy-url, or none with --proxy-url ''"
            )
        if url.user:
            settings[PROXY_URL] = proxy.encode()
    elif proxy is not None:
        spec["proxyURL"] = None
    if existing and proxy is not None:
        settings.setdefault(PROXY_URL, b"")
    return spec, settings


def _warnings(spec: Json, others: list[Cluster]) -> list[str]:
    server, proxy = spec["apiEndpoint"], spec.get("proxyURL")
    warnings = [
        f"{server} is joined already, as {other.metadata.name}"
        for other in others
        if kubeconfig.server_url(other.spec.api_endpoint) == server
    ]
    if is_loopback(URL(proxy or server).host or ""):
        warnings.append(
            f"{proxy or server} is a loopback address, which a controller in a pod cannot reach; "
            f"for one, join with {'--proxy-url' if proxy else '--endpoint'}"
        )
    if spec.get("disabledTLSValidations"):
        warnings.append("the context skips TLS verification, so the controller will too")
    return warnings


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
