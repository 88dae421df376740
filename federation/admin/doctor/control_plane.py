"""Checks the control plane itself, and gathers the other checks."""

from collections.abc import Collection, Iterator
from functools import reduce
from operator import or_

from federation.admin.doctor.finding import Finding, or_ok
from federation.admin.doctor.members import check_members
from federation.admin.doctor.resources import check_resources
from federation.admin.host.cache import Scene
from federation.admin.host.connection import Host
from federation.admin.host.resource_cache import Found
from federation.admin.host.selection import federated_types
from federation.admin.install.install import control_planes
from federation.admin.install.kubefed import find_kubefed
from federation.api import markers
from federation.api.markers import CLAIMED_SHARDS
from federation.api.shards import ALL_SHARDS, SHARDS
from federation.api.typeconfig import TypeConfig
from federation.kube.discovery import Discovery
from federation.kube.errors import KubeError
from federation.plan.truncate import some_of


async def examine(host: Host, plugins: Collection[str]) -> list[Finding]:
    if not await host.config():
        planes = await control_planes(host)
        remedy = f"add --kubefed-namespace with {some_of(sorted(planes))}" if planes else ""
        text = f"there is no KubeFedConfig in {host.system_namespace}"
        return [Finding("failed", "installation", text, remedy or "federation install")]
    scene = await Scene.whole(host)
    await scene.feed.load()
    configs, discovery = await federated_types(host)
    resources = scene.feed.resources()
    targets = [c.target for c in configs if c.spec.propagation == "Enabled"]
    return [
        _controller(scene),
        *await _kubefed(host),
        *or_ok("types", f"{len(targets)} enabled", _types(scene, configs, discovery, resources)),
        *await check_members(scene, targets, plugins),
        *check_resources(scene, resources),
    ]


def _controller(scene: Scene) -> Finding:
    locks, namespace = scene.controllers, scene.host.system_namespace
    if locks is None:
        remedy = f"use a context that may list Leases in {namespace}"
        return Finding("warning", "controller", "cannot tell whether one is active", remedy)
    if not locks:
        text = "none holds a Lease, so nothing propagates (unless one runs without leader election)"
        remedy = f"start one, or see why it stopped: kubectl -n {namespace} get pods"
        return Finding("failed", "controller", text, remedy)
    claims = (
        lock.metadata.annotations.get(CLAIMED_SHARDS, f"{ALL_SHARDS.bits:x}") for lock in locks
    )
    if unclaimed := SHARDS - reduce(or_, (int(claim, 16) for claim in claims)).bit_count():
        text = f"no replica claims {unclaimed} of the {SHARDS} shards"
        remedy = "a handover takes seconds; if this lasts, read the replicas' logs"
        return Finding("warning", "controller", text, remedy)
    holders = sorted(lock.spec.holder_identity.partition("/")[2] for lock in locks)
    return Finding("ok", "controller", f"active: {some_of(holders)}")


async def _kubefed(host: Host) -> list[Finding]:
    try:
        obstacles = await find_kubefed(host.client, await control_planes(host))
    except KubeError as error:
        remedy = "use a context that has this right"
        return [Finding("warning", "KubeFed", f"cannot look for it: {error}", remedy)]
    failed = (Finding("failed", "KubeFed", each.finding, each.remedy) for each in obstacles)
    return or_ok("KubeFed", "not running", failed)


def _types(
    scene: Scene, configs: list[TypeConfig], discovery: Discovery, resources: list[Found]
) -> Iterator[Finding]:
    settings = scene.settings
    if not settings.config.enabled("PushReconciler"):
        remedy = "enable that feature gate in the KubeFedConfig"
        yield Finding("failed", "types", "PushReconciler is off, so nothing propagates", remedy)
        return
    for config in configs:
        name, federated = config.metadata.name, config.federated
        if settings.only_namespace and not federated.namespaced:
            continue
        if config.spec.propagation != "Enabled":
            ours = (f.resource for f in resources if f.config.spec == config.spec)
            if count := sum(resource.has_finalizer for resource in ours):
                yield _unserved(config, count)
        elif federated.name not in discovery.types:
            text = f"{name} is enabled, but the host does not serve {federated.name}"
            yield Finding("failed", "types", text, f"federation enable {name}")
        elif config.status.propagation_controller != "Running" and scene.controllers:
            text = f"{name} is enabled, but the controller does not run it"
            yield Finding("failed", "types", text, f"look for {name} in the controller's log")


def _unserved(config: TypeConfig, count: int) -> Finding:
    state = "is disabled" if config.metadata.uid else "has no type config"
    return Finding(
        "warning",
        "types",
        f"{config.federated.name} {state}, so deleting any of its resources "
        f"({count}) waits on our finalizer",
        f"run `federation enable {config.metadata.name}`, "
        f"or annotate them with {markers.ORPHAN}=true to delete them and keep the copies",
    )
