"""Whether a refused update may be answered by deleting the copy and creating it again."""

from federation.api import markers
from federation.objects import Metadata, ResourceType
from federation.plan.copy.contents import is_container
from federation.plan.copy.observed import Copy, may_delete
from federation.plan.copy.volumes import VOLUME_TYPES
from federation.plan.intents import Write

# The API has no reason code for this, and each kind has its own words.
_IMMUTABLE = (
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change roleRef",
    "updates to statefulset spec",
    "updates to parameters are forbidden",
    "updates to provisioner are forbidden",
    "updates to reclaimPolicy are forbidden",
)


def may_recreate(write: Write, resource: Metadata, copy: Copy, code: int, message: str) -> bool:
    """`code` and `message` are the member's refusal."""
    protected = resource.annotations.get(markers.PROTECTED, "false").lower() != "false"
    if protected or holds_data(write.body.type):
        return False
    ours = may_delete(copy, write.stamp.federation, resource.uid, resource.generation)
    return write.recreate and ours and is_immutable(code, message)


def is_immutable(code: int, message: str) -> bool:
    return code == 422 and any(words in message for words in _IMMUTABLE)


def holds_data(target: ResourceType) -> bool:
    return is_container(target) or target.name in VOLUME_TYPES
