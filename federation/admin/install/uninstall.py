"""Takes a control plane off its host, and leaves every copy running.

A controller may be running throughout, and the command may be cut off and run again. The order
makes both safe: propagation is disabled and the copies are released before any federated resource
is deleted, and the members' records go last.
"""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from federation.admin.host import ChangeReport, Host, in_parallel
from federation.admin.install import orphan_policy
from federation.admin.install.install import control_planes
from federation.admin.install.kubefed import require_no_kubefed
from federation.admin.install.release import ReleaseResult, release_all
from federation.admin.members import clients
from federation.admin.members.join_record import (
    account_for,
    has_own_secret,
    record_of,
    revoke_command,
)
from federation.admin.types.crds import is_federated, read_crd
from federation.admin.types.enable import drop_finalizer
from federation.api import markers
from federation.api.cluster import CLUSTERS, Cluster
from federation.api.config import CONFIG_NAME, CONFIGS, Config
from federation.api.crds import core_crds
from federation.api.crds.inference import type_of_crd
from federation.api.markers import TARGET
from federation.api.settings import Settings
from federation.api.typeconfig import TYPE_CONFIGS, TypeConfig
from federation.errors import UserError
from federation.kube.client import METADATA, METADATA_LIST
from federation.kube.errors import ApiError, is_gone_or_changed
from federation.objects import CRDS, SECRETS, Json, Key, Object, ResourceType
from federation.plan.truncate import short_list

_STALL_SECONDS = 30
_POLL_SECONDS = 0.2
_CORE_CRDS = [crd["metadata"]["name"] for crd in core_crds()]


@dataclass(frozen=True)
class UninstallPreview:
    host: str
    installed: bool
    resources: int
    copies: clients.MemberResults[ReleaseResult]
    revocations: list[str]
    """For each member, the command with which its administrator can delete our account."""


@dataclass
class Uninstall:
    host: Host
    changes: ChangeReport
    settings: Settings
    neighbours: dict[str, Config]
    """The host's other control planes. While there are any, the CRDs stay."""
    configs: list[TypeConfig]
    clusters: list[Cluster]
    types: dict[ResourceType, str]
    """Each federated type, enabled or not, with the name of its target."""

    @classmethod
    async def load(cls, host: Host, changes: ChangeReport) -> "Uninstall":
        client, namespace = host.client, host.system_namespace
        neighbours = await control_planes(host)
        own = neighbours.pop(namespace, None)
        if neighbours and not own:
            raise UserError(
                f"there is no control plane in {namespace}; "
                f"add --kubefed-namespace with one of {short_list(sorted(neighbours))}"
            )
        # KubeFed would take the deletion of a federated resource as an order to delete its copies.
        await require_no_kubefed(client, {namespace, *neighbours}, changes)
        configs = await host.listed(TYPE_CONFIGS, TypeConfig, namespace)
        clusters = await host.listed(CLUSTERS, Cluster, namespace)
        settings = host.settings_in(own)
        types = await _federated_types(host, configs)
        return cls(host, changes, settings, neighbours, configs, clusters, types)

    async def preview(self) -> UninstallPreview:
        core = [await read_crd(self.host.client, name) for name in _CORE_CRDS]
        count = sum([len(await self._resources(type_)) for type_ in self.types])
        records = {cluster.metadata.name: record_of(cluster) for cluster in self.clusters}
        return UninstallPreview(
            self.host.context.name,
            any([*core, *self.types]),
            count,
            await self._release(records, dry_run=True),
            [revoke_command(n, account_for(self.host, n, None, r)) for n, r in records.items()],
        )

    async def run(self, reachable: Collection[str]) -> None:
        dry_run = self.changes.dry_run
        if not dry_run:
            await self._disable_propagation()
        first = await self._release(() if dry_run else reachable)
        for type_ in self.types:
            await self._remove_resources(type_)
        # A lagging controller may have stamped a copy again. With the resources gone, it cannot.
        second = await self._release(first.values)
        for name, error in (first.errors | second.errors).items():
            self.changes.warnings.append(f"copies in {name} keep our label: {error}")
        for name, released in second.values.items():
            if released.refused:
                self.changes.warnings.append(
                    f"{name} refused us access to {short_list(sorted(released.refused))}; "
                    "any copies among those keep our label"
                )
        await self._remove_control_plane()

    async def _disable_propagation(self) -> None:
        for config in self.configs:
            patch = {"spec": {"propagation": "Disabled"}}
            await self.host.client.patch(TYPE_CONFIGS, config.key, patch)

    async def _release(
        self, names: Collection[str], dry_run: bool = False
    ) -> clients.MemberResults[ReleaseResult]:
        if not names:
            return clients.MemberResults({}, {})
        identity = await self.host.identity(self.settings)
        targets = {*self.types.values(), *(config.metadata.name for config in self.configs)}

        async def release(member: clients.MemberClient) -> ReleaseResult:
            within = self.settings.only_namespace or member.only_namespace
            return await release_all(member.client, identity, targets, within, dry_run)

        async with clients.connect(self.host, names) as joined:
            return await clients.query_members(joined, release)

    async def _resources(self, type_: ResourceType) -> list[Object]:
        within = self.settings.only_namespace if self.neighbours else ""
        if within and not type_.namespaced:
            return []
        found = await self.host.listed(type_, Object, within, METADATA_LIST)
        return [each for each in found if within or not self._is_neighbours(each)]

    def _is_neighbours(self, resource: Object) -> bool:
        scopes = {namespace: other.spec.scope for namespace, other in self.neighbours.items()}
        return resource.metadata.namespace in scopes or "Cluster" in scopes.values()

    async def _remove_resources(self, type_: ResourceType) -> None:
        async def remove(resource: Object) -> None:
            if await self._orphan(type_, resource) and self.neighbours:
                await self.host.client.delete(type_, resource.key)

        if not self.changes.dry_run:
            await in_parallel(remove, await self._resources(type_))
        if not self.neighbours:
            await self._delete(CRDS, ("", type_.name))
        if self.changes.dry_run:
            return
        # A running controller may have put its finalizer back in between.
        clock = asyncio.get_running_loop().time
        fewest, progressed = None, clock()
        while left := await self._resources(type_):
            if fewest is None or len(left) < fewest:
                fewest, progressed = len(left), clock()
            elif clock() - progressed > _STALL_SECONDS:
                finalizers = {name for each in left for name in each.metadata.finalizers}
                holders = short_list(sorted(finalizers))
                raise UserError(
                    f"some {type_.name} are held by finalizers that are not ours ({holders}); "
                    "remove those, then run this again"
                )
            await in_parallel(remove, left)
            await asyncio.sleep(_POLL_SECONDS)

    async def _orphan(self, type_: ResourceType, resource: Object | None) -> bool:
        """Drops our finalizer, and tells any controller to keep the copies. False if it is gone."""
        while resource:
            metadata = resource.metadata
            orphaned = metadata.annotations.get(markers.ORPHAN) == "true"
            if orphaned and markers.FINALIZER not in metadata.finalizers:
                return True
            patch: Json = {
                "resourceVersion": metadata.resource_version,
                "annotations": {markers.ORPHAN: "true"},
                "finalizers": [name for name in metadata.finalizers if name != markers.FINALIZER],
            }
            try:
                await self.host.client.patch(type_, resource.key, {"metadata": patch})
                return True
            except ApiError as error:
                if not is_gone_or_changed(error):
                    raise
            resource = await self.host.client.read(type_, resource.key, Object, METADATA)
        return False

    async def _remove_control_plane(self) -> None:
        host = self.host
        for config in self.configs:
            await drop_finalizer(host.client, config, self.changes.dry_run)
            await self._delete(TYPE_CONFIGS, config.key)
        for index, cluster in enumerate(self.clusters):
            if await has_own_secret(host, cluster, self.clusters[index:]):
                await self._delete(SECRETS, (host.system_namespace, cluster.spec.secret_ref.name))
            await self._delete(CLUSTERS, cluster.key)
        await self._delete(CONFIGS, (host.system_namespace, CONFIG_NAME))
        if self.neighbours:
            self.changes.notes.append(f"the CRDs stay, for {short_list(sorted(self.neighbours))}")
            return
        for stray in await host.listed(TYPE_CONFIGS, TypeConfig):
            await drop_finalizer(host.client, stray, self.changes.dry_run)
        for type_ in orphan_policy.BINDINGS, orphan_policy.POLICIES:
            await self._delete(type_, ("", orphan_policy.NAME))
        for name in _CORE_CRDS:
            await self._delete(CRDS, ("", name))
        if not self.changes.dry_run:
            await self._until_gone([*_CORE_CRDS, *(type_.name for type_ in self.types)])

    async def _until_gone(self, names: list[str]) -> None:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                while True:
                    names = [name for name in names if await read_crd(self.host.client, name)]
                    if not names:
                        return
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise UserError(
                f"the CRDs {short_list(sorted(names))} are still being deleted; "
                "look for finalizers on their objects, then run this again"
            ) from None

    async def _delete(self, type_: ResourceType, key: Key) -> None:
        options = {"dryRun": ["All"]} if self.changes.dry_run else None
        if await self.host.client.delete(type_, key, options):
            self.changes.add(type_, key[1], "deleted")


async def _federated_types(host: Host, configs: list[TypeConfig]) -> dict[ResourceType, str]:
    """The CRDs that have our annotation, and KubeFed's CRDs that a type config names."""
    targets = {c.federated.name: c.metadata.name for c in configs}
    for each in await host.client.list_all(CRDS, Object, accept=METADATA_LIST):
        if target := each.metadata.annotations.get(TARGET):
            targets[each.metadata.name] = target
    crds = {name: await read_crd(host.client, name) for name in targets}
    return {type_of_crd(crd): targets[n] for n, crd in crds.items() if crd and is_federated(crd)}
