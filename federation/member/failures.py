"""Putting a failed request into words that are safe to publish."""

from federation.api import markers
from federation.api.federated import State
from federation.controllers.sync.state import Outcome
from federation.kube.errors import ApiError, KubeError, TimedOut
from federation.objects import SECRETS, ResourceType
from federation.plan.copy.recreate import holds_data, is_immutable
from federation.plan.status import without_values

_TIMED_OUT = {
    State.CREATION_FAILED: State.CREATION_TIMED_OUT,
    State.UPDATE_FAILED: State.UPDATE_TIMED_OUT,
    State.DELETION_FAILED: State.DELETION_TIMED_OUT,
    State.LABEL_REMOVAL_FAILED: State.LABEL_REMOVAL_TIMED_OUT,
}


def describe(error: KubeError, target: ResourceType) -> str:
    if not (isinstance(error, ApiError) and target.name == SECRETS.name):
        return str(error)
    if error.missing_namespace or error.namespace_terminating:
        return "the namespace is missing or being deleted"
    fields = [cause.field for cause in error.causes if cause.field]
    return without_values(error.code, error.reason, error.message, fields)


def failed(state: State, error: KubeError, target: ResourceType) -> Outcome:
    if isinstance(error, TimedOut):
        state = _TIMED_OUT.get(state, state)
    message = describe(error, target)
    if isinstance(error, ApiError) and is_immutable(error.code, error.message):
        message = f"{_explain_immutable(error, target)} ({message})"
    return Outcome(state, message, retry=True)


def _explain_immutable(error: ApiError, target: ResourceType) -> str:
    """Goes first, since the server may quote a whole pod template before it comes to the point."""
    fields = {c.field: None for c in error.causes if is_immutable(error.code, c.message)}
    advice = f"undo the change, delete the copy, or annotate with {markers.RECREATE}=true"
    if holds_data(target):
        advice = f"undo the change, since a {target.kind} is never recreated"
    return f"an immutable field differs in {', '.join(fields) or 'the copy'}; {advice}"
