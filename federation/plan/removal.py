"""What becomes of a copy that is no longer wanted, as its resource's annotations say."""

from typing import Literal

import msgspec

from federation.api import markers
from federation.api.federated import Cause, Federated, State
from federation.objects import Json, Wire
from federation.plan.intents import Hold, Intent, Release, Remove

PROTECTED = Hold(
    State.REMOVAL_HELD,
    f"this resource is protected; remove its {markers.PROTECTED} annotation to go on",
)


class _DeleteOptions(Wire):
    grace_period_seconds: int | None = None
    propagation_policy: Literal["Orphan", "Background", "Foreground"] | None = None
    orphan_dependents: bool | None = None
    preconditions: dict[Literal["uid", "resourceVersion"], str] | None = None


def orphans(resource: Federated) -> bool:
    """Whether its copies outlive it."""
    return resource.metadata.annotations.get(markers.ORPHAN, "").lower() == "true"


def removal_of(resource: Federated, cause: Cause) -> Intent:
    annotations = resource.metadata.annotations
    if orphans(resource):
        return Release()
    if markers.is_set(annotations, markers.PROTECTED):
        return PROTECTED
    try:
        return Remove(_delete_options(annotations.get(markers.DELETE_OPTION)), cause)
    except (msgspec.DecodeError, RecursionError) as error:
        return Hold(
            State.DELETION_FAILED, f"correct the {markers.DELETE_OPTION} annotation: {error}"
        )


def _delete_options(annotation: str | None) -> Json:
    given = msgspec.json.decode(annotation or "{}", type=_DeleteOptions)
    # Left to the server, a Job's pods would be orphaned.
    policy = given.propagation_policy or ("Orphan" if given.orphan_dependents else "Background")
    options: Json = msgspec.to_builtins(given)
    options.pop("orphanDependents", None)
    return {**options, "propagationPolicy": policy}
