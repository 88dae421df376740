"""What the controller would decide once a bundle is applied and rolled out. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
from msgspec import Raw, structs

from federation.api.federated import Federated, Schedule, Spec
from federation.api.rollout import Phase
from federation.api.typeconfig import TypeConfig
from federation.errors import UserError
from federation.objects import ResourceType
from federation.plan.decide import decide, schedulable_members
from federation.plan.decision import Decision, PlanInput
from federation.plan.inputs import NO_SCHEMA, HostSnapshot
from federation.plan.intents import Hold
from federation.plan.placement.replicas import MemberReplicas, can_distribute, distribute
from federation.plan.render.merge import Schema
from federation.plan.rollout import content_of
from federation.plan.waves import assign_waves, empty_waves, validate

_STOPPED = "the rollout of this spec was stopped or undone; see `federation rollout status`"

Schemas = Mapping[tuple[str, ResourceType], Schema]
"""By member and type."""


@dataclass(frozen=True)
class DiffItem:
    """A federated resource that the bundle names or affects."""

    config: TypeConfig
    resource: Federated
    named: bool
    live: Federated | None
    """As the host has it now."""
    stable: bytes | None = None
    """The content of its last good revision, if it has a rollout and we may read that."""

    @property
    def target(self) -> ResourceType:
        return self.config.target

    @cached_property
    def is_stopped(self) -> bool:
        """Whether the spec is a revision whose rollout has failed or been undone."""
        state = self.resource.read_status().rollout if self.keeps_revision else None
        return state is not None and (state.failed or state.target != state.revision)

    @cached_property
    def keeps_revision(self) -> bool:
        spec, old = _staged(self.resource), self.live and _staged(self.live)
        return bool(spec and old and content_of(old) == content_of(spec))


@dataclass(frozen=True)
class DiffPlan:
    items: list[DiffItem]
    before: HostSnapshot
    after: HostSnapshot
    federation: str = ""
    """Needed only to compare a decision with a member's copy."""

    @property
    def members(self) -> set[str]:
        return {cluster.served_as for cluster in self.after.clusters.values()}

    def reaches(self, member: str, item: DiffItem) -> bool:
        only = self.after.settings.only_namespace or self.after.clusters[member].namespace
        return not only or (item.target.namespaced and item.resource.metadata.namespace == only)

    def schemas_needed(self) -> set[tuple[str, ResourceType]]:
        """The members and types whose schema a merge override needs, to know its list keys."""
        needed: set[tuple[str, ResourceType]] = set()

        def note(member: str, type_: ResourceType) -> Hold:
            needed.add((member, type_))
            return NO_SCHEMA

        for item in self.items:
            self._decide(item, replace(self._inputs(item, self.after, {}), schemas=note))
        return needed

    def before_apply(self, item: DiffItem, schemas: Schemas) -> Decision:
        assert item.live, "nothing is decided about a resource before it exists"
        return decide(_rolled_out(item.live), self._inputs(item, self.before, schemas))

    def after_apply(self, item: DiffItem, schemas: Schemas) -> Decision:
        return self._decide(item, self._inputs(item, self.after, schemas))

    def waves(self, item: DiffItem, decision: Decision) -> dict[str, str]:
        """For each member, the wave of a staged rollout in which it would get the spec."""
        spec = _staged(item.resource)
        if not (spec and spec.rollout):
            return {}
        if item.is_stopped:
            return dict.fromkeys(decision.selected, _STOPPED)
        state = item.resource.read_status().rollout
        if state and item.keeps_revision and state.phase == Phase.COMPLETE:
            return {}
        if content_of(spec) == item.stable:
            return dict.fromkeys(decision.selected, "a rollback, so in all members at once")
        labels = {name: self.after.clusters[name].labels for name in decision.selected}
        stages = assign_waves(spec.rollout, labels)
        return {name: f"rollout: {stage.name}" for stage in stages for name in stage.members}

    def empty_waves(self, item: DiffItem, members: Iterable[str]) -> list[str]:
        """The waves that a new revision would skip, since they match none of these members."""
        spec = _staged(item.resource)
        if not (spec and spec.rollout) or item.keeps_revision or content_of(spec) == item.stable:
            return []
        return empty_waves(spec.rollout, {n: self.after.clusters[n].labels for n in members})

    def _decide(self, item: DiffItem, inputs: PlanInput) -> Decision:
        resource = _rolled_out(item.resource)
        if preference := self.after.preference(item.config, item.resource):
            names = schedulable_members(
                resource, inputs, preference.intersect_with_cluster_selector
            )
            status = resource.read_status()
            counts = status.schedule.replicas if status.schedule else {}
            if can_distribute(preference, names) and (
                preference != self.before.preference(item.config, item.resource)
                or names != counts.keys()
            ):
                # Assume that the replicas scheduled so far are running.
                running = {name: MemberReplicas(counts.get(name, 0)) for name in names}
                status.schedule = Schedule(distribute(preference, resource.key, running), "")
                resource = structs.replace(resource, status=Raw(msgspec.json.encode(status)))
        return decide(resource, inputs)

    def _inputs(self, item: DiffItem, snapshot: HostSnapshot, schemas: Schemas) -> PlanInput:
        def schema(member: str, type_: ResourceType) -> Schema | Hold:
            return schemas.get((member, type_), NO_SCHEMA)

        return snapshot.input_for(item.config, item.resource, self.federation, schema)


def _staged(resource: Federated) -> Spec | None:
    """The spec, if it has a valid rollout. `decide` reports an invalid one."""
    try:
        spec = resource.read_spec()
        if spec.rollout:
            validate(spec.rollout)
            return spec
    except (msgspec.ValidationError, UserError, RecursionError):
        pass
    return None


def _rolled_out(resource: Federated) -> Federated:
    if spec := _staged(resource):
        at_once = msgspec.json.encode(structs.replace(spec, rollout=None))
        return structs.replace(resource, spec=Raw(at_once))
    return resource
