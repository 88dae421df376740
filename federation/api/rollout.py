"""A staged rollout: what a resource asks for, and how far it has come."""

from enum import StrEnum
from typing import Literal

from federation.api.selector import Selector
from federation.objects import Wire

REVISION_SECRET_TYPE = "federation.k8s.io/revision"


class Wave(Wire):
    cluster_selector: Selector
    """A member belongs to the first wave that matches it. Those that match none go last."""
    name: str = ""
    max_in_flight: int | None = None
    """Overrides the rollout's, as do soak and deadline."""
    soak: str = ""
    deadline: str = ""


class Rollout(Wire):
    waves: list[Wave] = []
    max_in_flight: int | None = None
    """How many members may be updated but not yet ready. Unset: a whole wave."""
    soak: str = "0s"
    """How long a wave must stay ready before the next starts."""
    deadline: str = "10m"
    """After this long from the latest update, a member that is not ready fails the rollout."""
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    history_limit: int = 10
    """How many revisions are kept, beside those that a member runs."""


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    COMPLETE = "Complete"
    HALTED = "Halted"
    ROLLED_BACK = "RolledBack"


class Revision(Wire):
    revision: int
    generation: int
    created_at: str
    result: str = ""
    """How its latest rollout ended; empty if it has not."""


class Skipped(StrEnum):
    EMPTY = "Empty"
    PROMOTED = "Promoted"


class WaveStatus(Wire):
    name: str
    soak: str
    deadline: str
    max_in_flight: int | None = None
    members: dict[str, str] = {}
    """Each member's name and its cluster's identity, until the rollout is complete."""
    skipped: str = ""
    """Empty if it had no member at the start; Promoted after `federation rollout promote`."""


class RolloutStatus(Wire):
    revision: int = 0
    """The number of the spec's template and overrides."""
    target: int = 0
    """The revision being rolled out: the spec's, unless that has been undone."""
    stable: int = 0
    """The last revision that was ready everywhere."""
    members: dict[str, int] = {}
    """The members that are on another revision than the stable one."""
    phase: str = ""
    message: str = ""
    wave: int = 0
    """How many waves are done."""
    waves: list[WaveStatus] = []
    """Fixed when the rollout starts. The last takes the members that no other wave has."""
    started_at: str = ""
    progressed_at: str = ""
    soaking_since: str = ""
    paused: bool = False
    retried: str = ""
    """The value of the retry annotation that has been acted on."""
    history: list[Revision] = []

    @property
    def failed(self) -> bool:
        return self.phase in (Phase.HALTED, Phase.ROLLED_BACK)

    def revision_in(self, member: str) -> int:
        """Zero where we know of none."""
        return self.members.get(member, self.stable)
