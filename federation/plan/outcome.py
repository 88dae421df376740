"""How one attempt to carry out an intent ended."""

import msgspec

from federation.api.federated import State


class Outcome(msgspec.Struct, frozen=True, gc=False):
    state: State
    message: str = ""
    gone: bool = False
    """The member has no copy of ours."""
    retry: bool = False
    """No watch will tell us when this changes, so try again with backoff."""
    recheck_in: float = 0


DONE = Outcome(State.OK)
GONE = Outcome(State.OK, gone=True)
RETRY = Outcome(State.PROPAGATING, retry=True)
