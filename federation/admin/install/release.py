"""Takes our label and stamp off every copy in a member, and leaves the copies running."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from federation.admin.host import in_parallel
from federation.api import markers
from federation.kube.client import METADATA, METADATA_LIST, Client
from federation.kube.discovery import discover
from federation.kube.errors import ApiError, is_gone_or_changed
from federation.objects import ResourceType
from federation.plan.copy.observed import Copy, LiveObject, is_ours, observe, release_patch


@dataclass
class ReleaseResult:
    count: int = 0
    refused: set[str] = field(default_factory=set)
    """The types for which the member refused a list or a release."""


async def release_all(
    member: Client, identity: str, targets: Collection[str], namespace: str, dry_run: bool
) -> ReleaseResult:
    """Looks only in `namespace`, if given. A refused request does not stop the others."""
    served = (await discover(member)).types
    selector = {"labelSelector": markers.MANAGED_SELECTOR}
    result = ReleaseResult()

    async def release(type_: ResourceType, copy: Copy) -> None:
        try:
            await _release(member, type_, copy, identity)
        except ApiError:
            result.refused.add(type_.name)

    for type_ in (served[name].type for name in targets if name in served):
        if namespace and not type_.namespaced:
            continue
        try:
            labelled = await member.list_all(type_, LiveObject, namespace, selector, METADATA_LIST)
        except ApiError:
            result.refused.add(type_.name)
            continue
        copies = [copy for copy in map(observe, labelled) if is_ours(copy, identity)]
        result.count += len(copies)
        if not dry_run:
            await in_parallel(partial(release, type_), copies)
    return result


async def _release(member: Client, type_: ResourceType, copy: Copy, identity: str) -> None:
    while is_ours(copy, identity):
        try:
            await member.patch(type_, copy.key, release_patch(copy), accept=METADATA)
            return
        except ApiError as error:
            if not is_gone_or_changed(error):
                raise
        if not (fresh := await member.read(type_, copy.key, LiveObject, METADATA)):
            return
        copy = observe(fresh)
