"""One member's connection, caches and copy states, and the queue of copies to look at."""

from collections.abc import Collection, Iterator

from federation.api.federated import State
from federation.clusters.connection import ClusterConnection
from federation.kube.queue import WorkQueue
from federation.member.cache import MemberCache
from federation.member.host import WorkerOptions
from federation.member.limiter import BASE_LIMIT
from federation.member.state import CopyState, Labels
from federation.objects import NAMESPACES, Key
from federation.plan.copy.actions import RemovalInput
from federation.plan.copy.observed import Copy, is_ours
from federation.plan.intents import Write
from federation.plan.names import CopyId
from federation.plan.reports import UNRECORDED, Report


def namespace_id(id_: CopyId) -> CopyId:
    return CopyId(NAMESPACES.plural, ("", id_.namespace))


class CopyStore:
    def __init__(self, connection: ClusterConnection, options: WorkerOptions) -> None:
        self.name = connection.name
        self.connection = connection
        self.options = options
        self.labels: Labels = []
        self.cache: MemberCache | None = None
        """None while the member is not ready."""
        self.queue = WorkQueue[CopyId](f"member/{self.name}", BASE_LIMIT, lambda c: c.namespace)
        self._states: dict[str, dict[Key, CopyState]] = {}
        self._adopting: set[str] = set()

    def connect(self, connection: ClusterConnection, cache: MemberCache | None) -> None:
        self.connection, self.cache = connection, cache
        self._adopting.clear()

    def set_labels(self, labels: Labels) -> None:
        self.labels = labels

    def __iter__(self) -> Iterator[CopyState]:
        return (state for states in self._states.values() for state in states.values())

    def of_type(self, type_name: str) -> Collection[CopyState]:
        return self._states.get(type_name, {}).values()

    def get(self, id_: CopyId) -> CopyState | None:
        states = self._states.get(id_.type)
        return states.get(id_.key) if states else None

    def add(self, state: CopyState) -> CopyState:
        id_ = state.assignment.id
        self._states.setdefault(id_.type, {})[id_.key] = state
        return state

    def remove(self, id_: CopyId) -> CopyState | None:
        return self._states.get(id_.type, {}).pop(id_.key, None)

    def find(self, id_: CopyId) -> CopyState | None:
        """Like `get`, but asks for an assignment if a copy of ours has turned up without one."""
        if state := self.get(id_):
            return state
        if not self.has_copy(id_):
            return None
        if assignment := self.options.owners.assignment_for(self.name, id_):
            state = self.add(CopyState(assignment, UNRECORDED))
            self.options.listener.report_changed(id_)
        return state

    def cached(self, id_: CopyId) -> Copy | None:
        return self.cache.get(id_) if self.cache else None

    def has_copy(self, id_: CopyId) -> bool:
        copy = self.cached(id_)
        return copy is not None and is_ours(copy, self.options.federation)

    def is_synced(self, type_name: str) -> bool:
        """Whether a copy that is missing from the cache is missing from the member too."""
        return self.cache is not None and self.cache.synced(type_name) is not None

    def is_adopting(self, type_name: str) -> bool:
        """Whether the last new copy of this type existed already, so that the next may too."""
        return type_name in self._adopting

    def set_adopting(self, type_name: str, adopting: bool) -> None:
        (self._adopting.add if adopting else self._adopting.discard)(type_name)

    def blocker(self, state: CopyState) -> CopyId | None:
        """The first copy in the assignment's `after` whose intent has not been carried out."""
        for id_ in state.assignment.after:
            if other := self.get(id_):
                if other.pending or other.outcome is None or other.outcome.state is not State.OK:
                    return id_
            elif self._is_unplanned(id_):
                return id_
        return None

    def awaits_namespace(self, id_: CopyId) -> bool:
        """Whether we have yet to try writing its namespace. Failing at that stops nothing."""
        if not id_.key[0]:
            return False
        if state := self.get(namespace_id(id_)):
            return isinstance(state.intent, Write) and state.outcome is None
        return self._is_unplanned(namespace_id(id_))

    def _is_unplanned(self, id_: CopyId) -> bool:
        owner = self.options.owners.owner_of(id_)
        return owner is not None and owner.stale

    def removal_input(self, state: CopyState, hosts_own: bool = False) -> RemovalInput:
        options, assignment = self.options, state.assignment
        inherited = state.inherited and options.settings.adopts
        return RemovalInput(
            options.federation, assignment.type, assignment.owner.metadata, inherited, hosts_own
        )

    def report(self, state: CopyState) -> Report:
        id_, type_ = state.assignment.id, state.assignment.type
        health, cache = self.connection.health, self.cache
        return Report(
            intent=state.intent,
            outcome=state.outcome,
            pending=state.pending,
            expected=state.expected,
            inherited=state.inherited,
            hold=state.removal.hold,
            ran=state.ran,
            ran_in=state.ran_in,
            run_failed=state.run_failed,
            fingerprint=state.fingerprint,
            version=state.version,
            contested=state.contested,
            copy=self.cached(id_),
            synced=self.is_synced(id_.type),
            awaits_operator=bool(cache and type_.custom and cache.discovery.has_status(type_)),
            outage=health.message if health.ready is False else None,
            missed_probes=health.failures,
        )
