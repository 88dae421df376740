"""Detects a KubeFed that is still running on the host."""

from collections.abc import Iterable

from msgspec import field

from federation.admin.host import ChangeReport
from federation.admin.host.cache import seconds_left
from federation.admin.host.changes import Blocker
from federation.api.markers import HOLDER_PREFIX, KUBEFED_LOCK_NAME
from federation.errors import UserError
from federation.kube.client import Client
from federation.kube.lease import AnnotationLock, Claim, Lock
from federation.objects import CONFIG_MAPS, Object, Wire
from federation.plan.wrap.registry import built_in_type

_DEPLOYMENTS = built_in_type("Deployment")
_LOCK_KINDS = (CONFIG_MAPS, built_in_type("Endpoints"))
_WEBHOOK_KINDS = [built_in_type(f"{k}WebhookConfiguration") for k in ("Validating", "Mutating")]
_CONTROLLER_SELECTOR = {"labelSelector": "kubefed-control-plane=controller-manager"}


class _Replicas(Wire):
    replicas: int = 0


class _Deployment(Object):
    spec: _Replicas
    status: _Replicas = field(default_factory=_Replicas)


class _Webhook(Wire):
    name: str


class _Webhooks(Object):
    webhooks: list[_Webhook] = []


async def find_kubefed(client: Client, namespaces: Iterable[str]) -> list[Blocker]:
    """Every KubeFed on the host counts, since all control planes share the CRDs."""
    blockers = []
    for namespace in sorted(namespaces):
        blockers += await _deployments(client, namespace) or await _lock(client, namespace)
    return blockers + await _webhooks(client)


async def require_no_kubefed(client: Client, namespaces: set[str], changes: ChangeReport) -> None:
    changes.blockers = await find_kubefed(client, namespaces)
    if changes.blockers:
        raise UserError(
            "KubeFed is still active on this host, so nothing was changed; "
            "take the steps above, then run this again"
        )


async def _deployments(client: Client, namespace: str) -> list[Blocker]:
    found = await client.list_all(_DEPLOYMENTS, _Deployment, namespace, _CONTROLLER_SELECTOR)
    if named := await client.read(_DEPLOYMENTS, (namespace, KUBEFED_LOCK_NAME), _Deployment):
        found.append(named)
    blockers = []
    for (_, name), deployment in {each.key: each for each in found}.items():
        if deployment.spec.replicas:
            remedy = f"kubectl -n {namespace} scale deployment {name} --replicas=0"
            blockers.append(Blocker(f"The Deployment {name} runs KubeFed.", remedy))
        elif deployment.status.replicas:
            remedy = f"Wait until `kubectl -n {namespace} get pods` no longer shows them."
            blockers.append(Blocker(f"The Deployment {name} still has pods.", remedy))
    return blockers


async def _lock(client: Client, namespace: str) -> list[Blocker]:
    """Judges expiry by the local clock. The controller, which is the real guard, does not."""
    for type_ in _LOCK_KINDS:
        lock = await client.read(type_, (namespace, KUBEFED_LOCK_NAME), Lock)
        claim = AnnotationLock(type_).read(lock) if lock else Claim()
        holder, left = claim.holder_identity, seconds_left(claim)
        if holder and not holder.startswith(HOLDER_PREFIX) and left > 0:
            problem = f"KubeFed ({holder}) holds the leader lock {namespace}/{KUBEFED_LOCK_NAME}."
            remedy = f"Stop it. If you just have, the lock runs out in {left} s."
            return [Blocker(problem, remedy)]
    return []


async def _webhooks(client: Client) -> list[Blocker]:
    return [
        Blocker(
            f"The {type_.kind} {each.metadata.name} sends writes to KubeFed.",
            f"kubectl delete {type_.kind.lower()} {each.metadata.name}",
        )
        for type_ in _WEBHOOK_KINDS
        for each in await client.list_all(type_, _Webhooks)
        if any(webhook.name.endswith(".core.kubefed.io") for webhook in each.webhooks)
    ]
