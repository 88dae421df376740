"""Turns changes on the host into decisions, and hands each member its intent."""

import time

from federation.api import markers
from federation.api.federated import INHERITED, Federated, State
from federation.clusters.outage import outage_of
from federation.controllers import metrics
from federation.controllers.sync.hub import Hub
from federation.controllers.sync.state import Entry, FederatedType, Outcome, Ref, Slot
from federation.objects import Key, ResourceType
from federation.plan.decide import decide
from federation.plan.decision import Decision, DeletedWith, PlanInput
from federation.plan.holds import outlasts
from federation.plan.intents import Hold, Intent, Remove, Write
from federation.plan.render.merge import Schema
from federation.plan.status import needs_replanning

_STATES = {state.value: state for state in State}


def resource_changed(
    hub: Hub, kind: FederatedType, old: Federated | None, new: Federated | None
) -> None:
    key = next(resource for resource in (new, old) if resource).key
    entry = kind.entries.get(key)
    if entry and (not new or new.metadata.uid != entry.resource.metadata.uid):
        _forget(hub, kind, key)
        entry = None
    if new and entry:
        before, entry.resource = entry.resource, new
        if new.deleting and not before.deleting and kind.resources.synced:
            entry.orphaning = markers.ORPHAN_FINALIZER in new.metadata.finalizers
        if _essence(before) == _essence(new):
            if bytes(before.status) != bytes(new.status):
                _status_changed(hub, (kind, key), entry, before)
            return
        entry.changed_at = time.monotonic()
    elif new:
        kind.entries[key] = Entry(new, time.monotonic(), new.has_finalizer)
    # Of a whole list, what was edited while we were not looking goes first.
    backlog = new is not None and not kind.resources.synced and new.observed
    hub.replan(kind, [key], backlog)
    if kind is hub.namespaces and key[0] == key[1]:
        for other in hub.types.values():
            inside = ((key[0], name) for name in other.resources.within(key[0]))
            hub.replan(other, inside, backlog=True)


def _status_changed(hub: Hub, ref: Ref, entry: Entry, before: Federated) -> None:
    if needs_replanning(before.read_status(), entry.resource.read_status()):
        hub.replan(ref[0], [ref[1]])
    else:
        hub.report(ref, entry)


def _essence(resource: Federated) -> tuple[object, ...]:
    metadata = resource.metadata
    # A host restored from a backup can reuse a generation for another spec.
    return (
        metadata.generation,
        resource.spec,
        metadata.annotations,
        resource.deleting,
        resource.has_finalizer,
    )


def _forget(hub: Hub, kind: FederatedType, key: Key) -> None:
    entry = kind.entries.pop(key)
    kind.asking_members.discard(key)
    hub.ask_status((kind, key), False)
    hub.revisions.prune(entry.resource.metadata.uid)
    for name, lane in hub.lanes.items():
        if name in entry.slots or lane.copy_of((kind, key)):
            lane.assign((kind, key))


async def plan(hub: Hub, ref: Ref) -> None:
    kind, key = ref
    hub.unplanned.pop(ref, None)
    entry = kind.entries.get(key)
    if entry is None or _namespaces_unknown(hub, kind):
        return
    resource = entry.resource
    unchecked = resource.deleting and entry.deleted_with is None
    if unchecked or (kind.enabled and not resource.deleting and not resource.has_finalizer):
        hub.admissions.add(ref)
        return
    started = time.monotonic()
    situation = situation_of(hub, ref, entry)
    kind.asking_members.discard(key)
    decision = decide(resource, situation)
    hub.ask_status(ref, decision.reports_health or situation.has_preference)
    dispatch(hub, ref, entry, decision)
    if situation.has_preference:
        hub.schedules.add(ref)
    metrics.reconcile_seconds(time.monotonic() - started)


def _namespaces_unknown(hub: Hub, kind: FederatedType) -> bool:
    """If so, everything is planned again once they are listed or cannot be."""
    if not (kind.target.namespaced and hub.namespaces):
        return False
    resources = hub.namespaces.resources
    return not resources.listed.is_set() and resources.error is None


def situation_of(hub: Hub, ref: Ref, entry: Entry) -> PlanInput:
    kind, key = ref
    settings = hub.settings

    def schemas(member: str, type_: ResourceType) -> Schema | Hold:
        kind.asking_members.add(key)
        return hub.lanes[member].schema(type_)

    def outage(member: str) -> Hold | None:
        kind.asking_members.add(key)
        return outage_of(hub.lanes[member].member)

    unreadable = hub.namespaces is not None and not hub.namespaces.resources.listed.is_set()
    return PlanInput(
        hub.federation,
        kind.target,
        hub.sites,
        schemas,
        hub.federated_namespace(key[0]),
        namespace_required=unreadable or not settings.only_namespace,
        system_namespace=settings.system_namespace,
        adopt=settings.config.sync_controller.adopt_resources == "Enabled",
        sharded=settings.config.sharding == "Enabled",
        enabled=kind.enabled,
        deleted_with=entry.deleted_with or DeletedWith.NOTHING,
        paused=settings.config.paused,
        paused_members=hub.paused_members,
        has_preference=hub.preference(ref) is not None,
        revisions=hub.revisions.of(entry.resource.metadata.uid),
        outage=outage,
    )


def dispatch(hub: Hub, ref: Ref, entry: Entry, decision: Decision) -> None:
    resource = entry.resource
    first = entry.decision is None
    if first:
        _recall(hub, entry, decision)
    edited = entry.decided_generation != resource.metadata.generation
    entry.decision, entry.stale = decision, False
    entry.decided_generation, entry.planned_at = resource.metadata.generation, time.monotonic()
    clearing = resource.deleting and not isinstance(decision.otherwise, Hold)
    for name, lane in hub.lanes.items():
        slot, news = entry.slots.get(name), True
        intent = decision.intent_for(name, relabelled=slot is None or slot.labels != lane.labels)
        if slot is None:
            wanted = name in decision.intents or (resource.deleting and name in decision.selected)
            on_record = wanted or lane.holds_copy(ref)
            if not (on_record or (clearing and not lane.knows(ref[0]))):
                continue
            slot = entry.slots[name] = Slot(intent, on_record=on_record, unrecorded=on_record)
        elif slot.intent != intent:
            _change_intent(slot, intent)
        else:
            # The resource may have gained an approval, or reached the generation of its copy.
            news = first or slot.hold is not None or (edited and isinstance(intent, Remove))
        slot.unrecorded &= name not in decision.selected
        if isinstance(intent, Write) and slot.has_written(intent):
            slot.labels = lane.labels
        if slot.hold and not outlasts(slot.hold, intent, resource, name in decision.selected):
            slot.hold = None
        if news:
            lane.assign(ref, backlog=slot.outcome is not None or not edited)
    if decision.ignored_finalizers and resource.read_status().observed_generation == 0:
        message = "the template's finalizers are not sent to members"
        hub.tell(ref[0], entry, "FinalizersNotSupported", message, warning=True)
    hub.report(ref, entry)


def _change_intent(slot: Slot, intent: Intent) -> None:
    if not (isinstance(slot.intent, Remove) and isinstance(intent, Remove)):
        slot.may_remove, slot.waiting_since, slot.takes_claims = "", 0, None
    slot.intent, slot.outcome, slot.pending, slot.recreation = intent, None, True, None


def _recall(hub: Hub, entry: Entry, decision: Decision) -> None:
    """Starts from what the host remembers, so that a restart neither writes nor forgets."""
    resource = entry.resource
    status = resource.read_status()
    generation = resource.metadata.generation
    inherited = status.observed_generation > 0 and not status.placement_digest
    for cluster in status.clusters:
        if site := hub.sites.get(cluster.name):
            slot = entry.slots[site.served_as] = Slot(decision.intent_for(site.served_as))
            slot.inherited = inherited or cluster.selected_by == INHERITED
            slot.ran, slot.ran_in, slot.hold = cluster.ran, cluster.ran_in, cluster.hold
            if status.observed_generation == generation and cluster.status in _STATES:
                slot.outcome = Outcome(_STATES[cluster.status], cluster.message)

    # A spec that has come and gone since the last status may have been written anywhere.
    unseen_specs = generation - resource.deleting - status.observed_generation - 1
    in_doubt = entry.found_finalized and unseen_specs > 0
    for name in hub.lanes if in_doubt else decision.selected if inherited else ():
        if name not in entry.slots and decision.may_have_copies:
            entry.slots[name] = Slot(decision.intent_for(name), inherited=inherited)

    record = hub.records.pop(resource.metadata.uid, None)
    entry.has_record = record is not None
    for version in record.cluster_versions if record else ():
        if known := entry.slots.get(version.cluster_name):
            known.fingerprint, known.version = version.fingerprint, version.version
