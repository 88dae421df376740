"""Bringing the status of copies back to the host, for the types that ask for it."""

import msgspec

from federation.api.config import ConfigSpec
from federation.api.federated import MemberStatus
from federation.api.markers import FIELD_MANAGER
from federation.api.typeconfig import TypeConfig
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.lane import Lane
from federation.controllers.sync.state import Entry, Ref
from federation.controllers.versions import owned_by
from federation.kube.client import METADATA
from federation.objects import Json, ResourceType
from federation.plan.digest import digest

_RAW_GATE = "RawResourceStatusCollection"


def collects_raw(config: ConfigSpec, type_config: TypeConfig) -> bool:
    return type_config.spec.status_collection == "Enabled" and config.enabled(_RAW_GATE)


def status_type(config: ConfigSpec, type_config: TypeConfig) -> ResourceType | None:
    """Without raw collection, Services report to an object of their own."""
    spec = type_config.spec
    wanted = spec.status_collection == "Enabled" and type_config.metadata.name == "services"
    if wanted and spec.status_type and not config.enabled(_RAW_GATE):
        return spec.status_type.type
    return None


class Collector:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def remote_status(self, ref: Ref, lane: Lane, before: MemberStatus) -> Json | None:
        if not collects_raw(self._hub.settings.config, ref[0].config):
            return None
        if lane.knows(ref[0]) or lane.member.health.ready is False:
            return _status_in(lane, ref) or None
        return before.remote_status

    async def publish(self, ref: Ref, entry: Entry) -> None:
        hub, (kind, key) = self._hub, ref
        resource = status_type(hub.settings.config, kind.config)
        if resource is None or entry.resource.deleting or not kind.enabled:
            return
        lanes = [hub.lanes[name] for name in sorted(entry.slots)]
        lanes = [lane for lane in lanes if lane.member.health.ready is not False]
        if not all(lane.knows(kind) or entry.collected for lane in lanes):
            return
        clusters = [{"clusterName": lane.name, "status": _status_in(lane, ref)} for lane in lanes]
        if not entry.collected:
            existing = await hub.host.read(resource, key, Json)
            entry.collected = _digest(existing.get("clusterStatus") if existing else None)
        if entry.collected != _digest(clusters):
            body = {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "metadata": {"name": key[1], "ownerReferences": owned_by(kind, entry)},
                "clusterStatus": clusters,
            }
            await hub.host.apply(resource, key, body, FIELD_MANAGER, force=True, accept=METADATA)
            entry.collected = _digest(clusters)


def _status_in(lane: Lane, ref: Ref) -> Json:
    copy = lane.copy_of(ref)
    status = msgspec.json.decode(copy.status) if copy and copy.status else None
    return status if isinstance(status, dict) else {}


def _digest(clusters: object) -> str:
    return digest(msgspec.json.encode(clusters, order="sorted"))
