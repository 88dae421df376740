"""A staged rollout: what a resource asks for, and how far it has come."""

from enum import StrEnum
from typing import Literal

from federation.api.selector import Selector
from federation.objects import Wire


class Wave(Wire):
    cluster_selector: Selector
    """A member belongs to the first wave that matches it. Those that match none go last."""
    name: str = ""
    """The wave's name in status and commands. Unset: `wave 1`, `wave 2` and so on."""
    max_in_flight: int | None = None
    """Replaces the rollout's maxInFlight for this wave."""
    soak: str = ""
    """Replaces the rollout's soak for this wave."""
    deadline: str = ""
    """Replaces the rollout's deadline for this wave."""


class Rollout(Wire):
    waves: list[Wave] = []
    """Groups of members, in the order in which they are updated."""
    max_in_flight: int | None = None
    """How many members may be updated but not yet ready. Unset: a whole wave."""
    soak: str = "0s"
    """How long a wave must stay ready before the next starts."""
    deadline: str = "10m"
    """The rollout fails if a member is still not ready this long after the latest update."""
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    """Halt stops the rollout. Rollback also returns all members to the last good revision."""
    history_limit: int = 10
    """How many revisions are kept, in addition to those that a member runs."""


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
    """The revision number of the current spec."""
    target: int = 0
    """The revision being rolled out: the spec's, unless that has been undone."""
    stable: int = 0
    """The last revision that was ready everywhere."""
    members: dict[str, int] = {}
    """The revision of each member that is not on the stable one."""
    phase: str = ""
    """Progressing, Complete, Halted or RolledBack."""
    message: str = ""
    """What the rollout waits for or why it failed, and which waves it skipped."""
    wave: int = 0
    """How many waves are done."""
    waves: list[WaveStatus] = []
    """Each wave and its members, fixed at the start. The last has those that match no other."""
    started_at: str = ""
    """When the rollout started."""
    progressed_at: str = ""
    """When the rollout last moved forward. The deadline counts from here."""
    soaking_since: str = ""
    """When the current wave became ready. The soak counts from here."""
    paused: bool = False
    """Whether a pause has stopped the rollout."""
    retried: str = ""
    """The value of the retry annotation that has been acted on."""
    history: list[Revision] = []
    """The revisions that are kept, and how the latest rollout of each ended."""

    @property
    def failed(self) -> bool:
        return self.phase in (Phase.HALTED, Phase.ROLLED_BACK)

    def revision_in(self, member: str) -> int:
        """Zero where we know of none."""
        return self.members.get(member, self.stable)
