"""Removes a member: revokes the controller's account there, and leaves the copies running."""

from dataclasses import dataclass, field
from pathlib import Path

from federation.admin.host import Host
from federation.admin.members.join import OnStep
from federation.admin.members.join_record import (
    account_for,
    errors_from,
    has_own_secret,
    is_same_cluster,
    open_member_context,
    record_of,
    revoke_command,
)
from federation.admin.members.rbac import MemberAccount, ObjectRef, existing
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.markers import MANAGED_SELECTOR
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.kube import kubeconfig
from federation.kube.client import METADATA_LIST, Client
from federation.kube.discovery import discover
from federation.kube.errors import ApiError
from federation.objects import SECRETS, Object


@dataclass
class Unjoin:
    host: Host
    report: OnStep
    dry_run: bool = False
    force: bool = False
    """Go on when the member cannot be reached."""
    copies: list[ObjectRef] = field(default_factory=list)
    """What is left running in the member."""
    warnings: list[str] = field(default_factory=list)

    async def run(
        self, name: str, host_name: str | None, path: Path | None, context: str | None
    ) -> None:
        """The member comes first, so that an unjoin that failed there can be repeated.

        After an uninstall, the host has no API of ours, but the member still has the account.
        """
        host = self.host
        clusters = await host.listed(CLUSTERS, Cluster, host.system_namespace)
        cluster = next((c for c in clusters if c.metadata.name == name), None)
        if cluster is None and context is None:
            raise UserError(
                f"no member is called {name!r}; "
                "to revoke the account of one that is gone from the host, add --cluster-context"
            )
        account = account_for(host, name, host_name, record_of(cluster))
        types = await host.listed(TYPE_CONFIGS, TypeConfig, host.system_namespace)
        try:
            opened = _context_of(kubeconfig.read(path), context, cluster)
            with errors_from(opened):
                await self._leave(opened, cluster, account, types)
        except UserError as error:
            if not (self.force and cluster):
                hint = ", or add --force to leave its credentials valid" if cluster else ""
                raise UserError(f"{error}{hint}") from None
            self.warnings.append(
                f"the credentials were not revoked ({error}); "
                f"to do that later, run `{revoke_command(name, account)}`"
            )
        if cluster:
            await self._forget(cluster, clusters)

    async def _leave(
        self,
        context: kubeconfig.Context,
        cluster: Cluster | None,
        account: MemberAccount,
        types: list[TypeConfig],
    ) -> None:
        async with Client(context.access) as member:
            if cluster and not await is_same_cluster(member, cluster, account):
                raise UserError(
                    f"context {context.name} is not the cluster that was joined as "
                    f"{cluster.metadata.name}; correct --cluster-context"
                )
            await self._find_copies(member, types)
            found = await account.find(member)
            if not found and cluster is None:
                raise UserError(
                    f"the host has no such member, and context {context.name} has no "
                    f"{account.service_account}; check the name and --host-cluster-name"
                )
            if not found:
                self.warnings.append(
                    f"context {context.name} has no {account.service_account}, so nothing was "
                    "revoked; if the credentials were made some other way, revoke them yourself"
                )
            for ref in found:
                await self._delete("member", member, ref)

    async def _find_copies(self, member: Client, types: list[TypeConfig]) -> None:
        served = (await discover(member)).types
        selector = {"labelSelector": MANAGED_SELECTOR}
        for name in (config.target.name for config in types):
            if name not in served:
                continue
            type_ = served[name].type
            try:
                copies = await member.list_all(type_, Object, "", selector, METADATA_LIST)
            except ApiError as error:
                self.warnings.append(f"cannot list the copies among {name}: {error}")
            else:
                self.copies += [ObjectRef(type_, copy.key) for copy in copies]

    async def _forget(self, cluster: Cluster, clusters: list[Cluster]) -> None:
        host = self.host
        secret = ObjectRef(SECRETS, (host.system_namespace, cluster.spec.secret_ref.name))
        own = await has_own_secret(host, cluster, clusters)
        await self._delete("host", host.client, ObjectRef(CLUSTERS, cluster.key))
        if not own:
            self.warnings.append(f"{secret} stays on the host, since it has another user or owner")
        elif await existing(host.client, [secret]):
            await self._delete("host", host.client, secret)

    async def _delete(self, where: str, client: Client, ref: ObjectRef) -> None:
        await client.delete(ref.type, ref.key, {"dryRun": ["All"]} if self.dry_run else None)
        self.report(where, ref, "deleted")


def _context_of(
    config: kubeconfig.Kubeconfig, name: str | None, cluster: Cluster | None
) -> kubeconfig.Context:
    """Defaults to the context named like the member, or else to one with its address."""
    if name is None and cluster:
        name = cluster.metadata.name
        if all(entry.name != name for entry in config.contexts):
            name = next(iter(config.contexts_at(cluster.spec.api_endpoint)), name)
    return open_member_context(config, name or "")
