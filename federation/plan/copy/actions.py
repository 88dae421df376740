"""Chooses what to do to one object in a member. The controller acts on it, and commands print it.

An Outcome in place of an action means that nothing is to be sent.
"""

from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from federation.api import markers
from federation.api.federated import Cause, State
from federation.objects import Json, Metadata, ResourceType
from federation.plan.budget import Removal
from federation.plan.copy.contents import is_container
from federation.plan.copy.observed import Copy, has_desired_hash, is_ours, may_delete, refusal
from federation.plan.copy.volumes import STATEFUL_SETS, VOLUME_TYPES
from federation.plan.intents import Hold, Release, Remove, Write
from federation.plan.outcome import DONE, GONE, Outcome

_NEWER_THAN_OWNER = Outcome(
    State.REMOVAL_HELD,
    "the copy is from a later generation than the resource, as after restoring the host; "
    "reapply the newest manifest, or select this cluster again before deselecting it",
)


@dataclass(frozen=True)
class CreateCopy:
    pass


@dataclass(frozen=True)
class UpdateCopy:
    adopt: bool
    """The object was not written for this owner."""


@dataclass(frozen=True)
class AcceptCopy:
    """The copy is right as it is."""


def next_write(
    intent: Write, copy: Copy | None, intact: bool, ran: str
) -> CreateCopy | UpdateCopy | AcceptCopy | Outcome:
    """`intact`: our fields are as we last wrote them. `ran`: the run-once Job started there."""
    has_run = bool(intent.body.runs_once) and ran == intent.body.runs_once
    if copy is None:
        return DONE if has_run else _paused("is missing") if intent.paused else CreateCopy()
    in_step = intact and has_desired_hash(copy, intent)
    if intent.paused:
        outdated = copy.stamp is None or copy.stamp.hash != intent.stamp.hash
        return AcceptCopy() if in_step else _paused("is out of date" if outdated else "has drifted")
    # An object without our label is not watched, so only a retry will notice a change.
    if hold := refusal(copy, intent):
        return Outcome(hold.state, hold.message, retry=not copy.labelled)
    if copy.terminating:
        if copy.finished and has_run:
            return DONE
        waits_for = ", ".join(copy.finalizers) or "its contents"
        message = f"the object is being deleted and waits for {waits_for}; it will be created again"
        return Outcome(State.CREATION_FAILED, message, retry=not copy.labelled)
    if in_step:
        return AcceptCopy()
    return UpdateCopy(adopt=copy.stamp is None or copy.stamp.uid != intent.stamp.uid)


def _paused(finding: str) -> Outcome:
    return Outcome(State.PAUSED, f"the copy {finding}, and waits for `federation rollout resume`")


class Guard(Enum):
    """A check that must pass before a delete is sent."""

    BUDGET = auto()
    """The member's deletion budget, or an approval, allows it."""
    ORDER = auto()
    """The copies that it must wait for are done."""
    EMPTY = auto()
    """The Namespace or CRD has nothing in it. If it has, it is released instead."""
    HOST = auto()
    """A live read of the host shows what the decision assumed."""


@dataclass(frozen=True)
class DeleteCopy:
    options: Json
    cause: Cause
    guards: tuple[Guard, ...]
    """In the order in which they are checked."""
    recreate: bool = False


@dataclass(frozen=True)
class ReleaseCopy:
    reason: str


@dataclass(frozen=True)
class ReleaseStray:
    """The copy is of an earlier owner with this name. It is released once that owner is gone."""


@dataclass(frozen=True)
class ClaimCopy:
    """KubeFed left the copy here. It gets our label and this stamp, and is then judged again."""

    stamp: markers.Stamp


@dataclass(frozen=True)
class AwaitDeletion:
    """The copy is already being deleted."""


RemovalAction = DeleteCopy | ReleaseCopy | ReleaseStray | ClaimCopy | AwaitDeletion | Outcome


@dataclass(frozen=True)
class RemovalInput:
    federation: str
    target: ResourceType
    owner: Metadata
    inherited: bool = False
    """KubeFed may have left a copy in this member, and adoption is on."""
    hosts_own: bool = False
    """The object is a Namespace of the host, which is a member too."""


def next_removal(
    intent: Remove | Release | Hold, copy: Copy, inputs: RemovalInput
) -> RemovalAction:
    federation, owner = inputs.federation, inputs.owner
    claimable = _is_left_by_kubefed(copy, inputs)
    if not (claimable or is_ours(copy, federation)):
        return GONE
    if isinstance(intent, Hold):
        return Outcome(intent.state, intent.message)
    if claimable or copy.stamp is None:
        return ClaimCopy(_stamp_for(inputs))
    if copy.stamp.uid != owner.uid:
        return ReleaseStray()
    if isinstance(intent, Release):
        return ReleaseCopy("it is to be left running")
    # This comes first because the host's terminating namespace waits for this very owner.
    if inputs.hosts_own:
        return ReleaseCopy("the namespace is the host's own")
    if copy.terminating:
        return AwaitDeletion()
    if not may_delete(copy, federation, owner.uid, owner.generation):
        # A deleted owner can never catch up with its copy.
        ordered = intent.cause.ordered
        return ReleaseCopy("it is from a later generation") if ordered else _NEWER_THAN_OWNER
    guards = [Guard.BUDGET, Guard.ORDER]
    if is_container(inputs.target):
        guards.append(Guard.EMPTY)
    if not intent.cause.ordered:
        guards.append(Guard.HOST)
    return DeleteCopy(intent.options, intent.cause, tuple(guards))


def final_removal(
    intent: Remove | Release | Hold, copy: Copy | None, inputs: RemovalInput
) -> RemovalAction:
    """What a removal comes to after any claim. A copy that cannot be seen is taken to be ours."""
    copy = copy or Copy(("", ""), "", "", labelled=True, stamp=_stamp_for(inputs))
    action = next_removal(intent, copy, inputs)
    if isinstance(action, ClaimCopy):
        return next_removal(intent, replace(copy, labelled=True, stamp=action.stamp), inputs)
    return action


def recreation(target: ResourceType, relabelled: bool, rolling_back: bool) -> DeleteCopy:
    """The delete that lets an immutable field change. No budget holds up a rollback."""
    # A StatefulSet may own its volume claims. The new one adopts them, and the pods.
    policy = "Orphan" if target.name == STATEFUL_SETS else "Background"
    cause = Cause.MEMBER_LABELS if relabelled else Cause.RESOURCE_EDITED
    guards = () if rolling_back and not relabelled else (Guard.BUDGET,)
    return DeleteCopy({"propagationPolicy": policy}, cause, guards, recreate=True)


def counted_as(
    delete: DeleteCopy, uid: str, inputs: RemovalInput, takes_claims: bool | None, unrecorded: bool
) -> Removal:
    """How the budget sees a delete. A StatefulSet that has not been read may take its claims."""
    if delete.recreate:
        return Removal(uid, inputs.owner.namespace, delete.cause, recreate=True)
    type_ = inputs.target.name
    data = type_ in VOLUME_TYPES or (type_ == STATEFUL_SETS and takes_claims is not False)
    return Removal(uid, inputs.owner.namespace, delete.cause, data, unrecorded=unrecorded)


def _stamp_for(inputs: RemovalInput) -> markers.Stamp:
    return markers.Stamp(inputs.federation, inputs.owner.uid, inputs.owner.generation, "")


def _is_left_by_kubefed(copy: Copy, inputs: RemovalInput) -> bool:
    owner = inputs.owner
    if not copy.from_kubefed or copy.labelled or copy.opted_out:
        return False
    if copy.stamp:
        # It was ours until KubeFed ran again, which takes our label off but leaves our stamp.
        labelled = replace(copy, labelled=True)
        return may_delete(labelled, inputs.federation, owner.uid, owner.generation)
    return inputs.inherited and owner.annotations.get(markers.ADOPT) != "false"
