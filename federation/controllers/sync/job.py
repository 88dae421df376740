"""One turn of one copy in its lane."""

from dataclasses import dataclass

import structlog

from federation.api.federated import State
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.session import Session
from federation.controllers.sync.state import Entry, FederatedType, Labels, Slot
from federation.kube.informer import Informer
from federation.objects import Key
from federation.plan.copy.observed import Copy, may_delete
from federation.plan.intents import Intent

log = structlog.get_logger()


@dataclass(slots=True)
class Job:
    hub: Hub
    session: Session
    kind: FederatedType
    entry: Entry
    slot: Slot
    intent: Intent
    key: Key
    """The copy's."""
    cache: Informer[Copy] | None
    """None unless it is synced."""
    labels: Labels
    failure: State = State.RETRIEVAL_FAILED
    """What to report if the request under way fails."""

    @property
    def member(self) -> str:
        return self.session.member.name

    @property
    def superseded(self) -> bool:
        """Whether the decision may have changed while this job waited for an answer."""
        current = self.kind.entries.get(self.entry.resource.key) is self.entry
        return not current or self.entry.stale or self.slot.intent is not self.intent

    def cached(self) -> Copy | None:
        return self.cache.get(self.key) if self.cache else None

    def may_delete(self, copy: Copy) -> bool:
        metadata = self.entry.resource.metadata
        return may_delete(copy, self.hub.federation, metadata.uid, metadata.generation)

    def announce(self, reason: str, what: str) -> None:
        """For what a user should know; routine writes are not announced."""
        log.info(what, cluster=self.member, type=self.kind.name, key=self.key)
        self.hub.tell(self.kind, self.entry, reason, f"{what} in cluster {self.member}")
