"""What `join` records for a later `join` or `unjoin`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from federation.admin.host import Host
from federation.admin.host.connection import with_advice
from federation.admin.members.rbac import MemberAccount, existing
from federation.api.cluster import Cluster
from federation.api.markers import JOINED_WITH, ONLY_NAMESPACE
from federation.clusters.credentials import PROXY_URL, SERVER_NAME, TOKEN
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.errors import ApiError, KubeError
from federation.kube.kubeconfig import Context, Kubeconfig, server_url
from federation.objects import NAMESPACES, SECRETS, Json, Object, Wire
from federation.plan.wrap.dns_names import as_name, check_name

Grant = Literal["all", "enabled-types"]


class JoinRecord(Wire):
    """An annotation on the KubeFedCluster, so that joining again changes only what is asked."""

    account: str = ""
    grant: Grant = "all"
    token_ttl: str = ""
    endpoint: str = ""


class _Ownership(Wire):
    owner_references: list[Json] = []


class _Secret(Wire):
    metadata: _Ownership
    data: dict[str, str] = {}


def record_of(cluster: Cluster | None) -> JoinRecord:
    text = cluster.metadata.annotations.get(JOINED_WITH, "{}") if cluster else "{}"
    try:
        return msgspec.json.decode(text, type=JoinRecord)
    except msgspec.DecodeError as error:
        raise UserError(f"the annotation {JOINED_WITH} is damaged ({error}); remove it") from None


def account_for(host: Host, name: str, host_name: str | None, record: JoinRecord) -> MemberAccount:
    """The account is named `<member>-<host>`, as in KubeFed, unless the record names another."""
    if host_name:
        check_name(host_name, "--host-cluster-name")
    check_name(name, "a member's name")
    # The contexts that EKS and GKE write hold characters that a name cannot.
    account = record.account or f"{name}-{host_name or as_name(host.context.name) or 'host'}"
    check_name(account, "the service account's name")
    return MemberAccount(host.system_namespace, account)


def revoke_command(name: str, account: MemberAccount) -> str:
    """The command that deletes the account once the host has no record of it."""
    return (
        f"federation unjoin {name} --cluster-context CONTEXT --host-cluster-name "
        f"{account.name.removeprefix(f'{name}-')} --kubefed-namespace {account.namespace}"
    )


def other_users(secret: str, name: str, clusters: Iterable[Cluster]) -> list[str]:
    """The members other than `name` that use this Secret."""
    users = (c.metadata.name for c in clusters if c.spec.secret_ref.name == secret)
    return [user for user in users if user != name]


async def has_own_secret(host: Host, cluster: Cluster, clusters: Iterable[Cluster]) -> bool:
    """False if another member uses the Secret, or a tool such as Cluster API owns it."""
    name = cluster.spec.secret_ref.name
    if other_users(name, cluster.metadata.name, clusters):
        return False
    secret = await host.client.read(SECRETS, (host.system_namespace, name), _Secret)
    if secret is None:
        return True
    ours = {TOKEN, PROXY_URL, SERVER_NAME}
    return not secret.metadata.owner_references and secret.data.keys() <= ours


async def is_same_cluster(member: Client, cluster: Cluster, account: MemberAccount) -> bool:
    """Compares the identity in status. Without one, checks the address or our account."""
    if not cluster.status.identity:
        same_address = member.endpoint.server == server_url(cluster.spec.api_endpoint)
        return same_address or bool(await existing(member, [account.service_account]))
    only, refusal = cluster.metadata.annotations.get(ONLY_NAMESPACE), None
    for name in filter(None, ["kube-system", account.namespace, only]):
        try:
            namespace = await member.read(NAMESPACES, ("", name), Object)
        except ApiError as error:
            if error.code != 403:
                raise
            refusal = error
            continue
        if namespace and namespace.metadata.uid == cluster.status.identity:
            return True
    if refusal:
        raise refusal
    return False


def open_member_context(config: Kubeconfig, name: str) -> Context:
    if all(entry.name != name for entry in config.contexts):
        choices = ", ".join(entry.name for entry in config.contexts) or "there are none"
        raise UserError(
            f"the kubeconfig has no context {name!r}; "
            f"name the member's with --cluster-context ({choices})"
        )
    return config.select(name).open()


@contextmanager
def errors_from(context: Context) -> Iterator[None]:
    """Prefixes API errors with the member's context, so that they do not look like the host's."""
    try:
        yield
    except KubeError as error:
        raise UserError(f"context {context.name}: {with_advice(error)}") from None
