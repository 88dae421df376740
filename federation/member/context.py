"""What one attempt at one copy works with."""

from dataclasses import dataclass

import structlog

from federation.kube.informer import Informer
from federation.member.budget import BudgetGate
from federation.member.cache import MemberCache
from federation.member.host import Owner, WorkerOptions
from federation.member.state import CopyState, Labels
from federation.member.store import CopyStore
from federation.objects import ResourceType
from federation.plan.copy.observed import Copy
from federation.plan.intents import Intent
from federation.plan.names import CopyId

log = structlog.get_logger()


@dataclass(slots=True)
class CopyContext:
    options: WorkerOptions
    store: CopyStore
    budget: BudgetGate
    state: CopyState
    # The rest is fixed when the attempt begins.
    cache: MemberCache
    informer: Informer[Copy] | None
    """None unless it is synced."""
    id: CopyId
    type: ResourceType
    owner: Owner
    intent: Intent
    labels: Labels

    @property
    def superseded(self) -> bool:
        """Whether the intent may have changed while this attempt waited for an answer."""
        state = self.store.get(self.id)
        return state is not self.state or state.intent is not self.intent or self.owner.stale

    @property
    def with_status(self) -> bool:
        watch = self.options.watches.get(self.id.type)
        return watch is not None and watch.with_status

    def now(self) -> float:
        return self.options.clock.monotonic()

    def cached(self) -> Copy | None:
        return self.informer.get(self.id.key) if self.informer else None

    def log(self, what: str) -> None:
        log.info(what, cluster=self.store.name, type=self.id.type, key=self.id.key)

    def record_event(self, reason: str, what: str) -> None:
        """For what a user should know. Routine writes get no Event."""
        self.log(what)
        message = f"{what} in cluster {self.store.name}"
        self.options.listener.record_event(self.id, reason, message)
