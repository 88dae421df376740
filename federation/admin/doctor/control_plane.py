"""Checks the control plane, and runs the other checks."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from federation.admin.doctor.members import check_members
from federation.admin.doctor.resources import check_resources
from federation.admin.doctor.result import CheckResult, or_ok
from federation.admin.host import Host, HostCache, TypedResource
from federation.admin.host.selection import federated_types
from federation.admin.install.install import control_planes
from federation.admin.install.kubefed import find_kubefed
from federation.api import markers
from federation.api.markers import CLAIMED_SHARDS
from federation.api.shards import ALL_SHARDS, SHARDS
from federation.api.typeconfig import TypeConfig
from federation.kube.discovery import Discovery
from federation.kube.errors import KubeError
from federation.plan.truncate import short_list


async def run_checks(host: Host) -> list[CheckResult]:
    if not await host.config():
        planes = await control_planes(host)
        remedy = f"add --kubefed-namespace with {short_list(sorted(planes))}" if planes else ""
        text = f"there is no KubeFedConfig in {host.system_namespace}"
        return [CheckResult("failed", "installation", text, remedy or "federation install")]
    cache = await HostCache.whole(host)
    await cache.load()
    configs, discovery = await federated_types(host)
    resources = cache.resources()
    targets = [c.target for c in configs if c.spec.propagation == "Enabled"]
    return [
        _controller(cache),
        *await _kubefed(host),
        *or_ok("types", f"{len(targets)} enabled", _types(cache, configs, discovery, resources)),
        *await check_members(cache, targets),
        *check_resources(cache, resources),
    ]


def _controller(cache: HostCache) -> CheckResult:
    locks, namespace = cache.controllers, cache.host.system_namespace
    if locks is None:
        remedy = f"use a context that may list Leases in {namespace}"
        return CheckResult("warning", "controller", "cannot tell whether one is active", remedy)
    if not locks:
        text = "none holds a Lease, so nothing propagates (unless one runs without leader election)"
        remedy = f"start one, or see why it stopped: kubectl -n {namespace} get pods"
        return CheckResult("failed", "controller", text, remedy)
    claims = (
        lock.metadata.annotations.get(CLAIMED_SHARDS, f"{ALL_SHARDS.bits:x}") for lock in locks
    )
    if unclaimed := SHARDS - reduce(or_, (int(claim, 16) for claim in claims)).bit_count():
        text = f"no replica claims {unclaimed} of the {SHARDS} shards"
        remedy = "a handover takes seconds; if this lasts, read the replicas' logs"
        return CheckResult("warning", "controller", text, remedy)
    holders = sorted(lock.spec.holder_identity.partition("/")[2] for lock in locks)
    return CheckResult("ok", "controller", f"active: {short_list(holders)}")


async def _kubefed(host: Host) -> list[CheckResult]:
    try:
        blockers = await find_kubefed(host.client, await control_planes(host))
    except KubeError as error:
        remedy = "use a context that has this right"
        return [CheckResult("warning", "KubeFed", f"cannot look for it: {error}", remedy)]
    failed = (CheckResult("failed", "KubeFed", each.problem, each.remedy) for each in blockers)
    return or_ok("KubeFed", "not running", failed)


def _types(
    cache: HostCache,
    configs: list[TypeConfig],
    discovery: Discovery,
    resources: list[TypedResource],
) -> Iterator[CheckResult]:
    settings = cache.settings
    if not settings.config.enabled("PushReconciler"):
        remedy = "enable that feature gate in the KubeFedConfig"
        yield CheckResult("failed", "types", "PushReconciler is off, so nothing propagates", remedy)
        return
    for config in configs:
        name, federated = config.metadata.name, config.federated
        if settings.only_namespace and not federated.namespaced:
            continue
        if config.spec.propagation != "Enabled":
            ours = (each.resource for each in resources if each.config.spec == config.spec)
            if count := sum(resource.has_finalizer for resource in ours):
                yield _unserved(config, count)
        elif federated.name not in discovery.types:
            text = f"{name} is enabled, but the host does not serve {federated.name}"
            yield CheckResult("failed", "types", text, f"federation enable {name}")
        elif config.status.propagation_controller != "Running" and cache.controllers:
            text = f"{name} is enabled, but the controller does not run it"
            yield CheckResult("failed", "types", text, f"look for {name} in the controller's log")


def _unserved(config: TypeConfig, count: int) -> CheckResult:
    state = "is disabled" if config.metadata.uid else "has no type config"
    return CheckResult(
        "warning",
        "types",
        f"{config.federated.name} {state}, so deleting any of its resources "
        f"({count}) waits on our finalizer",
        f"run `federation enable {config.metadata.name}`, "
        f"or annotate them with {markers.ORPHAN}=true to delete them and keep the copies",
    )
