"""What a command did to the host, or would do."""

from dataclasses import dataclass, field
from typing import Literal

from federation.objects import ResourceType

ChangeOutcome = Literal["created", "configured", "unchanged", "deleted"]


@dataclass(frozen=True)
class Blocker:
    """A problem that the user must fix before the command can go on."""

    problem: str
    remedy: str
    """A command to paste, or else a sentence."""


@dataclass
class ChangeReport:
    dry_run: bool = False
    outcomes: dict[str, ChangeOutcome] = field(default_factory=dict)
    """By `kind.group/name`, as kubectl prints it."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)

    def add(self, type_: ResourceType, name: str, outcome: ChangeOutcome) -> None:
        kind = f"{type_.kind.lower()}.{type_.group}".rstrip(".")
        self.outcomes[f"{kind}/{name}"] = outcome
