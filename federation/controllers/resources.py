"""The host's federated resources, as every controller sees them."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from federation.api import markers
from federation.api.federated import Federated, read_federated
from federation.api.settings import Settings
from federation.api.typeconfig import TypeConfig
from federation.kube.clock import Clock
from federation.kube.errors import ApiError
from federation.kube.events import Recorder
from federation.kube.handlers import Handlers
from federation.kube.informer import Informer
from federation.member.host import Assignment
from federation.objects import NAMESPACES, Json, Key, Metadata
from federation.plan.decision import Decision
from federation.plan.inputs import is_enabled
from federation.plan.names import CopyId, copy_key
from federation.plan.status import needs_replanning


class FederatedType:
    def __init__(self, config: TypeConfig, store: "ResourceStore") -> None:
        self.name = config.metadata.name
        self.target, self.federated = config.target, config.federated
        self.config = config
        self.enabled = False
        self.states: dict[Key, ResourceState] = {}
        self.informer = Informer(
            read_federated,
            functools.partial(store.resource_changed, self),
            functools.partial(store.watch_changed, self),
            lambda key: store.settings.shards.owns(key[0]),
        )

    def configure(self, config: TypeConfig, settings: Settings) -> None:
        self.config, self.enabled = config, is_enabled(config, settings.config)

    @property
    def is_known(self) -> bool:
        """Whether the host has listed the resources or never will. A passing fault is neither."""
        error = self.informer.error
        refused = isinstance(error, ApiError) and error.code in (403, 404)
        return refused or self.informer.listed.is_set()


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class ResourceState:
    """One federated resource, for as long as its uid lasts. It is the owner of its copies."""

    type: FederatedType
    copy_id: CopyId
    resource: Federated
    changed_at: float
    had_finalizer: bool
    """When we first saw it. If so, an earlier controller may have written copies."""
    orphaning: bool | None = None
    """Whether it was deleted with `--cascade=orphan`. None unless we watched the deletion."""
    removed: bool = False
    stale: bool = True
    """Something has changed since the decision was made."""
    decision: Decision | None = None
    decided_generation: int = 0
    planned_at: float = 0

    def __repr__(self) -> str:
        return f"{self.type.name} {'/'.join(self.resource.key)}"

    @property
    def metadata(self) -> Metadata:
        return self.resource.metadata

    @property
    def owner_references(self) -> list[Json]:
        type_ = {"apiVersion": self.type.federated.api_version, "kind": self.type.federated.kind}
        return [{**type_, "name": self.metadata.name, "uid": self.metadata.uid}]

    def assignment_for(self, member: str, relabelled: bool = True) -> Assignment:
        decision = self.decision
        assert decision
        intent, selected = decision.intent_for(member, relabelled), member in decision.selected
        target = self.type.target
        return Assignment(self.copy_id, target, self, intent, selected, decision.rolling_back)

    def update(self, resource: Federated, now: float | None = None) -> None:
        """`now` is given for a change that needs a new decision."""
        if resource.deleting and not self.resource.deleting and self.type.informer.synced:
            self.orphaning = markers.ORPHAN_FINALIZER in resource.metadata.finalizers
        self.resource, self.changed_at = resource, now or self.changed_at

    def invalidate(self, removed: bool = False) -> None:
        self.stale, self.removed = True, self.removed or removed

    def set_decision(self, decision: Decision, now: float) -> None:
        self.decision, self.stale = decision, False
        self.decided_generation, self.planned_at = self.metadata.generation, now


def namespace_of(state: ResourceState) -> str:
    return state.metadata.namespace


class ResourceStore:
    def __init__(self, settings: Settings, events: Recorder, clock: Clock) -> None:
        self.settings = settings
        self.clock = clock
        self.types: dict[str, FederatedType] = {}
        self.namespaces: dict[Key, Federated] = {}
        """The FederatedNamespaces."""
        self.on_stale = Handlers[ResourceState, bool]()
        """It needs a new decision. The flag is true for backlog, which waits behind fresh edits."""
        self.on_status_outdated = Handlers[[ResourceState]]()
        self.on_removed = Handlers[[ResourceState]]()
        self.on_type_changed = Handlers[[FederatedType]]()
        self.on_watch_changed = Handlers[[FederatedType]]()
        self._events = events

    def __iter__(self) -> Iterator[ResourceState]:
        return (state for type_ in self.types.values() for state in type_.states.values())

    @property
    def namespace_type(self) -> FederatedType | None:
        return self.types.get(NAMESPACES.name)

    def owner_of(self, copy: CopyId) -> ResourceState | None:
        type_ = self.types.get(copy.type)
        return type_.states.get(copy.resource_key) if type_ else None

    def named(self, key: Key) -> list[ResourceState]:
        """The resources of any type that have this namespace and name."""
        return [type_.states[key] for type_ in self.types.values() if key in type_.states]

    def invalidate(self, states: Iterable[ResourceState], backlog: bool = False) -> None:
        for state in states:
            state.invalidate()
            self.on_stale(state, backlog)

    def record_event(
        self, state: ResourceState, reason: str, message: str, warning: bool = False
    ) -> None:
        self._events.record(state.type.federated, state.metadata, reason, message, warning)

    def record_write(
        self,
        state: ResourceState,
        before: Federated,
        version: str,
        finalizers: list[str] | None = None,
        status: msgspec.Raw | None = None,
    ) -> None:
        """Takes in our own write to `before`, unless the watch has brought something newer."""
        if state.resource is before:
            names = before.metadata.finalizers if finalizers is None else finalizers
            metadata = replace(before.metadata, resource_version=version, finalizers=names)
            state.update(replace(before, metadata=metadata, status=status or before.status))
            state.type.informer.record_write(state.resource)

    def add_type(self, config: TypeConfig) -> FederatedType:
        """The type is disabled until it is configured."""
        type_ = self.types[config.metadata.name] = FederatedType(config, self)
        return type_

    def configure_type(self, type_: FederatedType, config: TypeConfig) -> None:
        before = type_.enabled, type_.config.spec
        type_.configure(config, self.settings)
        if before != (type_.enabled, config.spec):
            self.on_type_changed(type_)
            self.invalidate(type_.states.values(), backlog=True)

    def remove_type(self, type_: FederatedType) -> None:
        del self.types[type_.name]
        self.on_type_changed(type_)
        for state in list(type_.states.values()):
            self._remove(state)
        if type_.name == NAMESPACES.name:
            self.namespaces.clear()
            self.invalidate(self, backlog=True)

    def watch_changed(self, type_: FederatedType) -> None:
        if type_ is self.namespace_type:
            self.invalidate(self, backlog=True)
        self.on_watch_changed(type_)

    def resource_changed(
        self, type_: FederatedType, old: Federated | None, new: Federated | None
    ) -> None:
        key = next(resource for resource in (new, old) if resource).key
        if self.types.get(type_.name) is not type_:
            return
        if is_namespace := (type_ is self.namespace_type and key[0] == key[1]):
            self.namespaces.pop(key, None)
            self.namespaces.update({key: new} if new else {})
        state = type_.states.get(key)
        if state and (not new or new.metadata.uid != state.metadata.uid):
            self._remove(state)
            state = None
        if new and state and _decision_fields(state.resource) == _decision_fields(new):
            return self._update_status(state, new)
        if new:
            state = state or self._add(type_, new)
            state.update(new, self.clock.monotonic())
            # Of a whole list, the resources that were edited while we were away go first.
            self.invalidate([state], backlog=not type_.informer.synced and new.observed)
        for other in self.types.values() if is_namespace else ():
            inside = (
                other.states.get((key[0], name)) for name in other.informer.in_namespace(key[0])
            )
            self.invalidate(filter(None, inside), backlog=True)

    def _add(self, type_: FederatedType, resource: Federated) -> ResourceState:
        id_ = CopyId(type_.name, copy_key(resource.key, type_.target))
        # A FederatedNamespace with another namespace's name must not stand for that namespace.
        if id_.resource_key != resource.key:
            id_ = CopyId(type_.name, resource.key)
        state = ResourceState(type_, id_, resource, 0, resource.has_finalizer)
        type_.states[resource.key] = state
        return state

    def _update_status(self, state: ResourceState, new: Federated) -> None:
        before = state.resource
        state.update(new)
        if bytes(before.status) == bytes(new.status):
            return
        if needs_replanning(before.read_status(), new.read_status()):
            self.invalidate([state])
        else:
            self.on_status_outdated(state)

    def _remove(self, state: ResourceState) -> None:
        del state.type.states[state.resource.key]
        state.invalidate(removed=True)
        self.on_removed(state)


def _decision_fields(resource: Federated) -> tuple[object, ...]:
    metadata = resource.metadata
    # The spec is compared too, since a host restored from a backup can reuse a generation.
    return (
        metadata.generation,
        resource.spec,
        metadata.annotations,
        resource.deleting,
        resource.has_finalizer,
    )
