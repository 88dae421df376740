"""Checks an installation and its members. Every request is a read or an access review."""

import time
from collections.abc import Awaitable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import or_
from typing import Literal

from federation.admin.changes import Changes
from federation.admin.feed import Found
from federation.admin.grants import SYNC_VERBS
from federation.admin.host import Host
from federation.admin.install import control_planes
from federation.admin.kubefed import refuse_beside_kubefed
from federation.admin.members import Member, ask, connect
from federation.admin.naming import federated_types
from federation.admin.parallel import in_parallel
from federation.admin.scene import Scene, ailment, is_drained, is_paused
from federation.admin.wait import lags, standing_of
from federation.api import markers
from federation.api.cluster import Secret
from federation.api.federated import State
from federation.api.shards import EVERYTHING, SHARDS
from federation.api.typeconfig import TypeConfig
from federation.controllers.process.shares import CLAIMED
from federation.errors import UserError
from federation.fleet.credentials import expiry_of, token_in
from federation.fleet.renewal import TOKEN_TTL, due
from federation.fleet.tokens import claims_of
from federation.kube.client import Client
from federation.kube.discovery import Discovery
from federation.kube.errors import KubeError
from federation.objects import Resource, Wire
from federation.plan.words import some_of

_REVIEWS = Resource(
    "authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", False
)
_EXPIRING = timedelta(days=14)
_RENEWAL_GRACE = timedelta(minutes=2)
_STUCK = timedelta(minutes=2)
_PASSING = "", State.PROPAGATING, State.WAITING_FOR_REMOVAL, State.WAITING_FOR_ROLLOUT
_MOST_STUCK = 10


class Finding(Wire):
    level: Literal["ok", "warning", "failed"]
    subject: str
    text: str
    remedy: str = ""


class _Allowed(Wire):
    allowed: bool = False


class _Review(Wire):
    status: _Allowed


async def examine(host: Host, plugins: Collection[str]) -> list[Finding]:
    planes = await control_planes(host)
    if host.system_namespace not in planes:
        remedy = f"add --kubefed-namespace with {some_of(sorted(planes))}" if planes else ""
        text = f"there is no KubeFedConfig in {host.system_namespace}"
        return [Finding("failed", "installation", text, remedy or "federation install")]
    scene = await Scene.whole(host)
    await scene.feed.load()
    configs, discovery = await federated_types(host)
    resources = scene.feed.resources()
    enabled = [c for c in configs if c.spec.propagation == "Enabled"]
    return [
        _controller(scene),
        *await _kubefed(host, set(planes)),
        *_or_ok("types", f"{len(enabled)} enabled", _types(scene, configs, discovery, resources)),
        *await _members(scene, [config.spec.target_type.resource for config in enabled], plugins),
        *_or_ok("removals", "none held", _holds(scene)),
        *_or_ok("pauses", "none", _pauses(scene, resources)),
        *_or_ok("deletions", "none stuck", _deletions(resources)),
        *_or_ok("resources", f"{len(resources)}, none failing", _failing(resources)),
    ]


def _or_ok(subject: str, text: str, findings: Iterator[Finding]) -> list[Finding]:
    return list(findings) or [Finding("ok", subject, text)]


def _controller(scene: Scene) -> Finding:
    locks, namespace = scene.controllers, scene.host.system_namespace
    if locks is None:
        remedy = f"use a context that may list Leases in {namespace}"
        return Finding("warning", "controller", "cannot tell whether one is active", remedy)
    if not locks:
        text = "none holds a Lease, so nothing propagates (unless one runs without leader election)"
        remedy = f"start one, or see why it stopped: kubectl -n {namespace} get pods"
        return Finding("failed", "controller", text, remedy)
    claims = (lock.metadata.annotations.get(CLAIMED, f"{EVERYTHING.bits:x}") for lock in locks)
    if unclaimed := SHARDS - reduce(or_, (int(claim, 16) for claim in claims)).bit_count():
        text = f"no replica claims {unclaimed} of the {SHARDS} shards"
        remedy = "a handover takes seconds; if this lasts, read the replicas' logs"
        return Finding("warning", "controller", text, remedy)
    holders = sorted(lock.spec.holder_identity.partition("/")[2] for lock in locks)
    return Finding("ok", "controller", f"active: {some_of(holders)}")


async def _kubefed(host: Host, namespaces: set[str]) -> list[Finding]:
    changes = Changes()
    try:
        await refuse_beside_kubefed(host.client, namespaces, changes)
    except KubeError as error:
        return [Finding("warning", "KubeFed", f"cannot look for it: {error}", "get that right")]
    except UserError:
        return [Finding("failed", "KubeFed", o.finding, o.remedy) for o in changes.obstacles]
    return [Finding("ok", "KubeFed", "not running")]


def _types(
    scene: Scene, configs: list[TypeConfig], discovery: Discovery, resources: list[Found]
) -> Iterator[Finding]:
    settings = scene.settings
    if not settings.config.enabled("PushReconciler"):
        remedy = "enable that feature gate in the KubeFedConfig"
        yield Finding("failed", "types", "PushReconciler is off, so nothing propagates", remedy)
        return
    for config in configs:
        name, federated = config.metadata.name, config.spec.federated_type.resource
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
        f"{config.spec.federated_type.resource.name} {state}, so deleting any of its resources "
        f"({count}) waits on our finalizer",
        f"run `federation enable {config.metadata.name}`, "
        f"or annotate them with {markers.ORPHAN}=true to delete them and keep the copies",
    )


async def _members(
    scene: Scene, targets: list[Resource], plugins: Collection[str]
) -> list[Finding]:
    def rights(member: Member) -> Awaitable[list[str]]:
        within = scene.settings.only_namespace or member.only_namespace
        return _missing_rights(member.client, targets, within)

    async with connect(scene.host, allowed_plugins=plugins) as members:
        answers = await ask(members, rights)
    findings = []
    for member in members:
        missing, error = answers.values.get(member.name, []), answers.errors.get(member.name)
        version = member.cluster.status.kubernetes_version
        fine = f"ready, {version}; its credentials work and have every right needed"
        findings += _or_ok(f"member {member.name}", fine, _member(member, missing, error))
    return findings or [Finding("warning", "members", "none is joined", "federation join NAME")]


def _member(member: Member, missing: list[str], error: UserError | None) -> Iterator[Finding]:
    cluster, subject = member.cluster, f"member {member.name}"
    rejoin = f"federation join {member.name} --cluster-context CONTEXT --error-on-existing=false"
    if not cluster.status.ready:
        seen = f"from here: {error}" if error else "it does answer from here"
        remedy = f"mend the cluster, its address or its Secret, or unjoin it; {seen}"
        yield Finding("failed", subject, f"not ready: {ailment(cluster)}", remedy)
    elif error:
        text = f"last reported ready, but its rights cannot be checked from here: {error}"
        remedy = "run this where the member is in reach, with the controller's plugins allowed"
        yield Finding("warning", subject, text, remedy)
    if missing:
        text = f"its account may not {'; '.join(missing)}"
        yield Finding("failed", subject, text, f"grant that in the member, or run: {rejoin}")
    if member.secret and (lapse := lapsing(member.secret, time.time())):
        yield Finding(lapse[0], subject, lapse[1], f"replace them in its Secret, or run: {rejoin}")
    if disabled := cluster.spec.disabled_tls_validations:
        remedy = "set spec.caBundle, and remove spec.disabledTLSValidations"
        yield Finding("warning", subject, f"TLS checks are off: {', '.join(disabled)}", remedy)
    if is_drained(cluster):
        remedy = f"unjoin it, or run: federation drain {member.name} --undo"
        yield Finding("warning", subject, "drained, so nothing is placed there", remedy)


def lapsing(secret: Secret, now: float) -> tuple[Literal["warning", "failed"], str] | None:
    """A token that the controller renews is short-lived on purpose."""
    ends = expiry_of(secret)
    if ends is None or ends - now > _EXPIRING.total_seconds():
        return None
    when = f"{datetime.fromtimestamp(max(ends, 0), UTC):%Y-%m-%d %H:%M} UTC"
    if ends <= now:
        return "failed", f"its credentials expired at {when}"
    if not (TOKEN_TTL in secret.metadata.annotations and claims_of(token_in(secret)).account):
        return "warning", f"its credentials expire at {when}"
    if due(secret, now - _RENEWAL_GRACE.total_seconds()):
        return "warning", f"its token is overdue for renewal, and expires at {when}"
    return None


async def _missing_rights(client: Client, targets: list[Resource], namespace: str) -> list[str]:
    """Such as "patch, delete secrets"."""

    async def allowed(verb: str, group: str, plural: str) -> bool:
        attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace}
        answer = await client.create(_REVIEWS, "", {"spec": {"resourceAttributes": attributes}})
        return client.decode(answer, _Review).status.allowed

    async def denied(target: Resource) -> str:
        verbs = [v for v in SYNC_VERBS if not await allowed(v, target.group, target.plural)]
        return ", ".join(verbs)

    if await allowed("*", "*", "*"):
        return []
    usable = [target for target in targets if target.namespaced or not namespace]
    types: dict[str, list[str]] = {}
    for target, verbs in zip(usable, await in_parallel(denied, usable), strict=True):
        types.setdefault(verbs, []).append(target.name)
    return [f"{verbs} {some_of(names)}" for verbs, names in types.items() if verbs]


def _holds(scene: Scene) -> Iterator[Finding]:
    for name, cluster in (scene.members or {}).items():
        if hold := cluster.status.held_removals:
            remedy = f"undo the change, or review it: federation approve {name}"
            yield Finding("warning", "removals", f"{hold.count} held in {name}", remedy)


def _pauses(scene: Scene, resources: list[Found]) -> Iterator[Finding]:
    if scene.settings.config.paused:
        remedy = "federation rollout resume --all"
        yield Finding("warning", "pauses", "the whole federation is paused", remedy)
    for name, cluster in (scene.members or {}).items():
        if is_paused(cluster):
            remedy = f"federation rollout resume kubefedcluster/{name}"
            yield Finding("warning", "pauses", f"member {name} is paused", remedy)
    if paused := [found.full_name for found in resources if found.resource.paused]:
        remedy = f"federation rollout resume {paused[0]}{', and so on' * (len(paused) > 1)}"
        yield Finding("warning", "pauses", f"paused: {some_of(paused)}", remedy)


def _deletions(resources: list[Found]) -> Iterator[Finding]:
    stuck = [found for found in resources if _is_stuck(found)]
    # The latest is most likely the one that somebody is asking about.
    stuck.sort(key=lambda found: found.resource.metadata.deletion_timestamp or "", reverse=True)
    for found in stuck[:_MOST_STUCK]:
        metadata = found.resource.metadata
        if found.resource.has_finalizer:
            text = "; ".join(lags(found)[:3]) or "its copies are being removed"
            remedy = f"mend that; for details: federation status {found.full_name}"
        else:
            text = f"it waits for {some_of(metadata.finalizers)}"
            remedy = "its copies are dealt with; see that finalizer's controller"
        yield Finding("failed", "deletions", f"{found.full_name} is stuck: {text}", remedy)
    if more := stuck[_MOST_STUCK:]:
        yield Finding("failed", "deletions", f"{len(more)} more are stuck", "federation status -A")


def _is_stuck(found: Found) -> bool:
    since = found.resource.metadata.deletion_timestamp
    if since is None:
        return False
    return _is_troubled(found) or datetime.now(UTC) - datetime.fromisoformat(since) > _STUCK


def _is_troubled(found: Found) -> bool:
    """In a way that time alone does not cure."""
    return bool(found.problem) or any(e.status not in _PASSING for e in found.status.clusters)


def _failing(resources: list[Found]) -> Iterator[Finding]:
    failing = [
        found.full_name
        for found in resources
        if not found.resource.deleting
        and (_is_troubled(found) or standing_of(found, ready=True).state == "stalled")
    ]
    if failing:
        text = f"{len(failing)} of {len(resources)} are not as specified: {some_of(failing)}"
        yield Finding("warning", "resources", text, f"federation status {failing[0]}")
