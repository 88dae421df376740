"""Gathers what a decision depends on, from the controller's caches."""

from dataclasses import dataclass

import msgspec

from federation.api.scheduling import Preference, PreferenceSpec
from federation.clusters.outage import outage_of
from federation.controllers.members import MemberController
from federation.controllers.resources import ResourceState, ResourceStore
from federation.controllers.rollout.revisions import RevisionStore
from federation.kube.informer import Informer
from federation.objects import Key, ResourceType
from federation.plan.decision import DeletedWith, PlanInput
from federation.plan.inputs import HostSnapshot
from federation.plan.intents import Hold
from federation.plan.render.merge import Schema


@dataclass(eq=False)
class PlanInputs:
    _federation: str
    _resources: ResourceStore
    _members: MemberController
    _revisions: RevisionStore

    def __post_init__(self) -> None:
        self.preferences = Informer(msgspec.json.Decoder(Preference).decode, self._changed)
        self._preference_specs: dict[Key, PreferenceSpec] = {}
        self._member_dependants: set[ResourceState] = set()
        """The resources whose rendering used a member's schema, or asked whether it is up."""
        self._resources.on_removed.add(self._member_dependants.discard)

    def snapshot(self) -> HostSnapshot:
        resources, namespaces = self._resources, self._resources.namespace_type
        return HostSnapshot(
            resources.settings,
            self._members.clusters,
            self._members.paused,
            resources.namespaces,
            self._preference_specs,
            namespaces_unreadable=bool(namespaces and not namespaces.informer.listed.is_set()),
        )

    def preference(self, state: ResourceState) -> PreferenceSpec | None:
        if not self._preference_specs:
            return None
        return self.snapshot().preference(state.type.config, state.resource)

    def input_for(self, state: ResourceState, deleted_with: DeletedWith | None = None) -> PlanInput:
        workers = self._members.workers

        def schema(member: str, type_: ResourceType) -> Schema | Hold:
            self._member_dependants.add(state)
            return workers[member].schema(type_)

        def outage(member: str) -> Hold | None:
            self._member_dependants.add(state)
            return outage_of(workers[member].store.connection)

        config, revisions = state.type.config, self._revisions.of(state.metadata.uid)
        return self.snapshot().input_for(
            config, state.resource, self._federation, schema, outage, revisions, deleted_with
        )

    def member_changed(self) -> None:
        """A member has gone down or come up, or its schemas have changed."""
        self._resources.invalidate(self._member_dependants, backlog=True)
        self._member_dependants.clear()

    def _changed(self, old: Preference | None, new: Preference | None) -> None:
        key = next(preference for preference in (new, old) if preference).key
        self._preference_specs.pop(key, None)
        if new and new.spec:
            self._preference_specs[key] = new.spec
        self._resources.invalidate(self._resources.named(key))
