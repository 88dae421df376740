"""Two facts that the choice of a removal needs, and that no cache has."""

from federation.kube.client import METADATA, Client
from federation.objects import NAMESPACES, Object, ResourceType
from federation.plan.copy.observed import Copy
from federation.plan.copy.volumes import STATEFUL_SETS, StatefulSet


async def is_hosts_own(host: Client, namespace: Copy) -> bool:
    """Whether a member's Namespace is the host's too, since the two are one cluster."""
    live = await host.read(NAMESPACES, namespace.key, Object, METADATA)
    return live is not None and live.metadata.uid == namespace.uid


async def takes_claims(member: Client, type_: ResourceType, copy: Copy) -> bool:
    """The copy is read, since an override or a webhook may have changed the template's policy."""
    live = await member.read(type_, copy.key, StatefulSet) if type_.name == STATEFUL_SETS else None
    return live is not None and live.takes_claims
