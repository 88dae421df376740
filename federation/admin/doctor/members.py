"""Checks that each member answers, and that its credentials will last and have enough rights."""

import time
from collections.abc import Awaitable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

from federation.admin.doctor.result import CheckResult, or_ok
from federation.admin.host import HostCache, in_parallel
from federation.admin.host.cache import is_drained, not_ready_reason
from federation.admin.members.clients import MemberClient, connect, query_members
from federation.admin.members.rbac import SYNC_VERBS
from federation.api.cluster import Secret
from federation.api.markers import TOKEN_TTL
from federation.clusters.credentials import expiry_of, token_in
from federation.clusters.renewal import due
from federation.clusters.tokens import claims_of
from federation.errors import UserError
from federation.kube.client import Client
from federation.objects import ResourceType, Wire
from federation.plan.truncate import short_list

_REVIEWS = ResourceType(
    "authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", False
)
_EXPIRING = timedelta(days=14)
_RENEWAL_GRACE = timedelta(minutes=2)


class _Allowed(Wire):
    allowed: bool = False


class _Review(Wire):
    status: _Allowed


async def check_members(cache: HostCache, targets: list[ResourceType]) -> list[CheckResult]:
    def rights(member: MemberClient) -> Awaitable[list[str]]:
        within = cache.settings.only_namespace or member.only_namespace
        return _missing_rights(member.client, targets, within)

    async with connect(cache.host) as members:
        answers = await query_members(members, rights)
    findings = []
    for member in members:
        missing, error = answers.values.get(member.name, []), answers.errors.get(member.name)
        version = member.cluster.status.kubernetes_version
        fine = f"ready, {version}; its credentials work and have every right needed"
        findings += or_ok(f"member {member.name}", fine, _member(member, missing, error))
    return findings or [CheckResult("warning", "members", "none is joined", "federation join NAME")]


def _member(
    member: MemberClient, missing: list[str], error: UserError | None
) -> Iterator[CheckResult]:
    cluster, subject = member.cluster, f"member {member.name}"
    rejoin = f"federation join {member.name} --cluster-context CONTEXT --error-on-existing=false"
    if not cluster.status.ready:
        seen = f"from here: {error}" if error else "it does answer from here"
        remedy = f"mend the cluster, its address or its Secret, or unjoin it; {seen}"
        yield CheckResult("failed", subject, f"not ready: {not_ready_reason(cluster)}", remedy)
    elif error:
        text = f"last reported ready, but its rights cannot be checked from here: {error}"
        remedy = "run this where the member is in reach, with the controller's plugins allowed"
        yield CheckResult("warning", subject, text, remedy)
    if missing:
        text = f"its account may not {'; '.join(missing)}"
        yield CheckResult("failed", subject, text, f"grant that in the member, or run: {rejoin}")
    if member.secret and (expiry := expiry_problem(member.secret, time.time())):
        level, text = expiry
        yield CheckResult(level, subject, text, f"replace them in its Secret, or run: {rejoin}")
    if disabled := cluster.spec.disabled_tls_validations:
        remedy = "set spec.caBundle, and remove spec.disabledTLSValidations"
        yield CheckResult("warning", subject, f"TLS checks are off: {', '.join(disabled)}", remedy)
    if is_drained(cluster):
        remedy = f"unjoin it, or run: federation drain {member.name} --undo"
        yield CheckResult("warning", subject, "drained, so nothing is placed there", remedy)


def expiry_problem(secret: Secret, now: float) -> tuple[Literal["warning", "failed"], str] | None:
    """A short-lived token is no problem as long as the controller renews it on time."""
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


async def _missing_rights(client: Client, targets: list[ResourceType], namespace: str) -> list[str]:
    """Such as "patch, delete secrets"."""

    async def allowed(verb: str, group: str, plural: str) -> bool:
        attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace}
        answer = await client.create(_REVIEWS, "", {"spec": {"resourceAttributes": attributes}})
        return client.decode(answer, _Review).status.allowed

    async def denied(target: ResourceType) -> str:
        verbs = [v for v in SYNC_VERBS if not await allowed(v, target.group, target.plural)]
        return ", ".join(verbs)

    if await allowed("*", "*", "*"):
        return []
    usable = [target for target in targets if target.namespaced or not namespace]
    types: dict[str, list[str]] = {}
    for target, verbs in zip(usable, await in_parallel(denied, usable), strict=True):
        types.setdefault(verbs, []).append(target.name)
    return [f"{verbs} {short_list(names)}" for verbs, names in types.items() if verbs]
