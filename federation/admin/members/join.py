"""Carries out a join: an account in the member, then its token and address on the host."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from federation.admin.host import Host
from federation.admin.members.join_plan import JoinOptions, JoinPlan
from federation.admin.members.join_record import (
    account_for,
    errors_from,
    is_same_cluster,
    record_of,
)
from federation.admin.members.rbac import ObjectRef, existing
from federation.api.cluster import CLUSTERS, Cluster, Secret
from federation.api.durations import seconds
from federation.clusters.credentials import token_in
from federation.clusters.tokens import request_token
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.errors import KubeError
from federation.kube.kubeconfig import Context, without_nulls
from federation.objects import NAMESPACES, SECRETS, Json

OnStep = Callable[[str, ObjectRef, str], None]
"""Called after each step with "host" or "member", the object, and the outcome."""

_MANAGER = "federation-join"
_TOKEN_SECONDS = 30


async def replaced(host: Host, context: Context, options: JoinOptions) -> Cluster | None:
    """Returns the member of this name if it is a different cluster from the context's."""
    cluster = await host.client.read(CLUSTERS, (host.system_namespace, options.name), Cluster)
    if cluster is None:
        return None
    account = account_for(host, options.name, options.host_name, record_of(cluster))
    async with Client(context.access) as member:
        with errors_from(context):
            return None if await is_same_cluster(member, cluster, account) else cluster


async def join(
    host: Host,
    context: Context,
    plan: JoinPlan,
    report: OnStep,
    *,
    error_on_existing: bool,
    dry_run: bool,
) -> None:
    """On failure, deletes the objects that it created, except namespaces."""
    account, secret, cluster = plan.account, plan.secret, plan.cluster
    async with Client(context.access) as member, AsyncExitStack() as undo:
        on_host = await existing(host.client, [cluster, secret])
        with errors_from(context):
            in_member = await existing(member, plan.in_member)
            earlier = await account.find(member)
        if error_on_existing:
            _refuse_existing(on_host, "on the host", "")
            shared = "; if it is another host's, choose another --host-cluster-name"
            _refuse_existing([*earlier, *in_member], f"in context {context.name}", shared)
        # Dry runs let the host check the names, the labels and our rights before any write.
        await _put(host, secret, plan.secret_body(""), secret in on_host, dry_run=True)
        await _put(host, cluster, plan.cluster_body, cluster in on_host, dry_run=True)

        with errors_from(context):
            for ref, body in plan.in_member.items():
                if ref.type == NAMESPACES and ref in in_member:
                    continue
                if not dry_run:
                    await member.apply(ref.type, ref.key, body, _MANAGER, force=True)
                    if ref not in in_member and ref.type != NAMESPACES:
                        undo.push_async_callback(_remove, member, ref)
                report("member", ref, "configured" if ref in in_member else "created")
            token = "" if dry_run else await _issue_token(member, plan)

        for ref, body in (secret, plan.secret_body(token)), (cluster, plan.cluster_body):
            if not dry_run:
                await _put(host, ref, body, ref in on_host)
                if ref not in on_host:
                    undo.push_async_callback(_remove, host.client, ref)
            report("host", ref, "configured" if ref in on_host else "created")
        undo.pop_all()

        # A wider grant or a lasting token of an earlier join would defeat the new limits.
        for ref in (ref for ref in earlier if ref not in plan.in_member):
            if not dry_run:
                with errors_from(context):
                    await member.delete(ref.type, ref.key)
            report("member", ref, "deleted")


def _refuse_existing(refs: list[ObjectRef], where: str, hint: str) -> None:
    if found := [ref for ref in refs if ref.type != NAMESPACES]:
        raise UserError(
            f"{found[0]} already exists {where}; to join again, add --error-on-existing=false{hint}"
        )


async def _put(host: Host, ref: ObjectRef, body: Json, exists: bool, dry_run: bool = False) -> None:
    """Patches, because an apply would drop labels that were not repeated, and so copies."""
    params = {"fieldManager": _MANAGER} | ({"dryRun": "All"} if dry_run else {})
    if exists:
        await host.client.patch(ref.type, ref.key, body, params=params)
    else:
        await host.client.create(ref.type, ref.key[0], without_nulls(body), params)


async def _remove(client: Client, ref: ObjectRef) -> None:
    with suppress(KubeError):  # The failure that led here is the one to show.
        await client.delete(ref.type, ref.key)


async def _issue_token(member: Client, plan: JoinPlan) -> str:
    account = plan.account
    if ttl := plan.token_ttl:
        return await request_token(member, account.service_account.key, seconds(ttl))
    with suppress(TimeoutError):
        async with asyncio.timeout(_TOKEN_SECONDS):
            while True:
                secret = await member.read(SECRETS, account.token_secret.key, Secret)
                if secret and (token := token_in(secret)):
                    return token
                await asyncio.sleep(0.05)
    raise UserError(
        f"the member put no token in {account.token_secret} within {_TOKEN_SECONDS}s; "
        "check its kube-controller-manager, or join with --token-ttl 24h"
    )
