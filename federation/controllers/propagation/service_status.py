"""Writes the status of a Service's copies to its FederatedServiceStatus."""

from weakref import WeakKeyDictionary

import msgspec

from federation.api.config import ConfigSpec
from federation.api.markers import FIELD_MANAGER
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState
from federation.kube.client import METADATA, Client
from federation.objects import Json
from federation.plan.digest import digest
from federation.plan.status import copy_status, service_status_type


class ServiceStatusWriter:
    def __init__(self, host: Client, config: ConfigSpec, members: MemberController) -> None:
        self._host = host
        self._config = config
        self._members = members
        self._stored = WeakKeyDictionary[ResourceState, str]()
        """A digest of what the host has."""

    async def publish(self, state: ResourceState) -> None:
        type_, key = service_status_type(self._config, state.type.config), state.resource.key
        if type_ is None or state.resource.deleting or not state.type.enabled:
            return
        reports = sorted(self._members.reports(state).items())
        ready = {name: report for name, report in reports if report.outage is None}
        clusters = [{"clusterName": name, "status": copy_status(ready[name])} for name in ready]
        if state not in self._stored:
            if not all(report.synced for report in ready.values()):
                return
            existing = await self._host.read(type_, key, Json)
            self._stored[state] = _digest(existing.get("clusterStatus") if existing else None)
        if self._stored[state] != _digest(clusters):
            body = {
                "apiVersion": type_.api_version,
                "kind": type_.kind,
                "metadata": {"name": key[1], "ownerReferences": state.owner_references},
                "clusterStatus": clusters,
            }
            await self._host.apply(type_, key, body, FIELD_MANAGER, force=True, accept=METADATA)
            self._stored[state] = _digest(clusters)


def _digest(clusters: object) -> str:
    return digest(msgspec.json.encode(clusters, order="sorted"))
