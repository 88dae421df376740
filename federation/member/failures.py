"""Turns a failed request into an outcome whose message is safe to publish."""

from collections.abc import Iterator
from contextlib import contextmanager

from federation.api import markers
from federation.api.federated import State
from federation.kube.errors import ApiError, KubeError, TimedOut
from federation.objects import SECRETS, ResourceType
from federation.plan.copy.recreate import holds_data, is_immutable
from federation.plan.outcome import Outcome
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


class RequestFailed(Exception):
    """A failed request, with the state that it puts the copy in."""

    def __init__(self, state: State, error: KubeError) -> None:
        self.state = state
        self.error = error
        self.answer = error if isinstance(error, ApiError) else None
        """None if the member did not answer."""
        self.code = self.answer.code if self.answer else 0

    def outcome(self, target: ResourceType) -> Outcome:
        state, message = self.state, describe(self.error, target)
        if isinstance(self.error, TimedOut):
            state = _TIMED_OUT.get(state, state)
        if self.answer and is_immutable(self.code, self.answer.message):
            message = f"{_explain_immutable(self.answer, target)} ({message})"
        return Outcome(state, message, retry=True)


@contextmanager
def failing_as(state: State) -> Iterator[None]:
    """Turns a KubeError into RequestFailed. Of nested uses, the innermost names the state."""
    try:
        yield
    except KubeError as error:
        raise RequestFailed(state, error) from error


def _explain_immutable(error: ApiError, target: ResourceType) -> str:
    """This goes first in the message, since the server may quote a whole pod template."""
    fields = {c.field: None for c in error.causes if is_immutable(error.code, c.message)}
    advice = f"undo the change, delete the copy, or annotate with {markers.RECREATE}=true"
    if holds_data(target):
        advice = f"undo the change, since a {target.kind} is never recreated"
    return f"an immutable field differs in {', '.join(fields) or 'the copy'}; {advice}"
