"""plan/ against the design's promises, under random edits, stale caches and interleavings.

The model keeps the truth about each object, apart from the marks that plan/ has to go by. Requests
are planned from caches that lag, and land later, in any order, or never.
"""

import itertools
import json
from dataclasses import dataclass, replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from federation.api import markers
from federation.api.federated import read_federated
from federation.objects import CONFIG_MAPS
from federation.plan.copy.actions import (
    AcceptCopy,
    CreateCopy,
    DeleteCopy,
    Guard,
    ReleaseCopy,
    ReleaseStray,
    RemovalInput,
    UpdateCopy,
    next_removal,
    next_write,
)
from federation.plan.copy.observed import (
    observe,
    read_live,
)
from federation.plan.decide import decide
from federation.plan.decision import PlanInput
from federation.plan.intents import Hold, Release, Remove, Write
from federation.plan.outcome import Outcome
from federation.plan.placement.selection import ClusterInfo

US = "us"
MEMBERS = "a", "b"
INVALID = {"clusterSelector": {"matchExpressions": [{"key": "region", "operator": "Near"}]}}
BROKEN = {"path": "/no/such/field", "value": "x"}

members = st.sampled_from(MEMBERS)
caches = st.integers(0, 5)
regions = st.sampled_from(["eu", "us"])
placements = st.one_of(
    st.just({"clusterSelector": {}}),
    st.lists(members, unique=True).map(lambda names: {"clusters": [{"name": n} for n in names]}),
    regions.map(lambda region: {"clusterSelector": {"matchLabels": {"region": region}}}),
    st.sampled_from([{}, INVALID]),
)
meddling = st.sampled_from(
    [
        {},
        {"name": "other", "namespace": "kube-system", "uid": "1", "finalizers": ["x"]},
        {"labels": {markers.MANAGED: "false"}, "annotations": {markers.STAMP: "{}"}},
    ]
)
templates = st.fixed_dictionaries(
    {"data": st.fixed_dictionaries({"k": regions}), "metadata": meddling}
)
operations = st.one_of(
    st.sampled_from([BROKEN, {"path": "/data/k", "value": "overridden"}]),
    meddling.map(lambda metadata: {"path": "/metadata", "value": metadata}),
)
overrides = st.dictionaries(members, operations, max_size=1)
switches = st.sets(st.sampled_from([markers.ORPHAN, markers.PROTECTED, markers.PAUSED]), max_size=1)


@dataclass(frozen=True)
class Source:
    """A federated resource."""

    uid: str
    template: dict
    placement: dict
    overrides: dict
    generation: int = 1
    switches: frozenset = frozenset()
    adopt: bool = True
    deleting: bool = False

    def selects(self, member, region):
        if "clusters" in self.placement:
            return {"name": member} in self.placement["clusters"]
        return self.placement.get("clusterSelector") in ({}, {"matchLabels": {"region": region}})

    def value_in(self, member):
        operation = self.overrides.get(member, {})
        return (
            operation["value"] if operation.get("path") == "/data/k" else self.template["data"]["k"]
        )

    def as_read(self, name):
        annotations = dict.fromkeys(self.switches, "true") | {
            markers.ADOPT: str(self.adopt).lower()
        }
        metadata = {
            "name": name,
            "namespace": "shop",
            "uid": self.uid,
            "generation": self.generation,
            "annotations": annotations,
            "deletionTimestamp": "2030-01-01T00:00:00Z" if self.deleting else None,
        }
        listed = [{"clusterName": m, "clusterOverrides": [op]} for m, op in self.overrides.items()]
        spec = {"template": self.template, "placement": self.placement, "overrides": listed}
        return read_federated(json.dumps({"metadata": metadata, "spec": spec}).encode())


@dataclass(frozen=True)
class Thing:
    """An object in a member."""

    uid: str
    version: int
    value: str = "foreign"
    label: str | None = None
    stamp: str | None = None
    author: tuple | None = None
    """The truth: the federation, resource and generation that it was last written for."""

    @property
    def is_ours(self):
        return self.label == "true" and self.author is not None and self.author[0] == US

    def as_read(self):
        metadata = {"name": "app", "uid": self.uid, "resourceVersion": str(self.version)}
        metadata["labels"] = {markers.MANAGED: self.label} if self.label else {}
        metadata["annotations"] = {markers.STAMP: self.stamp} if self.stamp else {}
        return observe(read_live(json.dumps({"metadata": metadata})))


class Watched:
    """A value, and a cache that follows it, at once or at a distance."""

    lags = False

    def __init__(self, value):
        self._unseen = [value]

    @property
    def cached(self):
        return self._unseen[0]

    @property
    def true(self):
        return self._unseen[-1]

    def set(self, value):
        self._unseen.append(value)
        if not self.lags:
            self.catch_up()

    def catch_up(self, steps=None):
        del self._unseen[: min(steps or len(self._unseen), len(self._unseen) - 1)]


@dataclass(frozen=True)
class Request:
    member: str
    intent: Write | Remove | Release
    action: object
    source: Source
    expects: Thing | None


class Federation(RuleBasedStateMachine):
    @initialize(template=templates, settled=st.booleans(), lagging=st.sets(caches, max_size=3))
    def begin(self, template, settled, lagging):
        self.numbers = itertools.count(1)
        everywhere = Source("first", template, {"clusterSelector": {}}, {}, generation=3)
        self.resource, self.namespace = Watched(everywhere), Watched(everywhere)
        self.regions, self.enabled = Watched({"a": "eu", "b": "us"}), Watched(True)
        self.things = {member: Watched(None) for member in MEMBERS}
        self.caches = [self.resource, self.namespace, self.regions, self.enabled]
        self.caches += self.things.values()
        for index in lagging:
            self.caches[index].lags = True
        self.in_flight = []
        if settled:
            self.settle()

    # What people do.

    @precondition(lambda self: not self.resource.true.deleting)
    @rule(
        change=st.fixed_dictionaries(
            {}, optional={"template": templates, "placement": placements, "overrides": overrides}
        )
    )
    def edit(self, change):
        old = self.resource.true
        self.resource.set(replace(old, generation=old.generation + 1, **change))

    @rule(switches=switches, adopt=st.booleans())
    def annotate(self, switches, adopt):
        self.resource.set(replace(self.resource.true, switches=frozenset(switches), adopt=adopt))

    @rule(order=st.sampled_from(["delete", "recreate", "restore"]), placement=placements)
    def upset_the_host(self, order, placement):
        old = self.resource.true
        afresh = replace(old, generation=1, deleting=False, placement=placement)
        outcomes = {
            "delete": replace(old, generation=old.generation + 1, deleting=True),
            "recreate": replace(afresh, uid=f"uid{next(self.numbers)}"),
            "restore": afresh,
        }
        self.resource.set(outcomes[order])

    @rule(placement=st.none() | placements)
    def edit_namespace(self, placement):
        self.namespace.set(None if placement is None else Source("ns", {}, placement, {}))

    @rule(member=members, region=regions)
    def relabel(self, member, region):
        self.regions.set(self.regions.true | {member: region})

    @rule(enabled=st.sampled_from([True, True, False]))
    def switch_type(self, enabled):
        self.enabled.set(enabled)

    @rule(member=members, act=st.sampled_from(["create", "rival", "opt out", "unlabel", "delete"]))
    def meddle(self, member, act):
        number, source = next(self.numbers), self.resource.true
        fresh = Thing(f"uid{number}", number)
        old = replace(self.things[member].true or fresh, version=number)
        # Another federation's host may be a clone of ours, with the same uids.
        rival = "them", source.uid, 1
        outcomes = {
            "create": fresh,
            "rival": replace(
                fresh, label="true", author=rival, stamp=markers.Stamp(*rival, "").encode()
            ),
            "opt out": replace(old, label="false"),
            "unlabel": replace(old, label=None),
            "delete": None,
        }
        self.things[member].set(outcomes[act])

    # What the controller does.

    @rule(which=st.sets(caches, min_size=1), steps=st.none() | st.just(1))
    def hear(self, which, steps):
        for index in which:
            self.caches[index].catch_up(steps)

    @rule()
    def plan(self):
        self.in_flight += self.requests()

    def requests(self):
        decision = self.decision()
        for member in MEMBERS:
            intent, thing = decision.intent_for(member), self.things[member].cached
            action = self.action_for(intent, thing)
            if action and not isinstance(action, Outcome | AcceptCopy):
                yield Request(member, intent, action, self.resource.cached, thing)

    @precondition(lambda self: self.in_flight)
    @rule(index=st.integers(0, 7), lost=st.booleans())
    def deliver(self, index, lost):
        request = self.in_flight.pop(index % len(self.in_flight))
        if not lost:
            self.land(request)

    @rule()
    def settle(self):
        """With fresh caches, one pass makes every member right, and the next writes nothing."""
        late, self.in_flight = self.in_flight, []
        for may_write in (True, False):
            self.hear(range(len(self.caches)), None)
            self.plan()
            assert may_write or not self.in_flight
            while self.in_flight:
                self.land(self.in_flight.pop())
        self.in_flight = late
        for member in MEMBERS:
            self.check_settled(member, self.resource.true, self.things[member].true)

    def decision(self):
        sites = {m: ClusterInfo(m, {"region": region}) for m, region in self.regions.cached.items()}
        namespace = self.namespace.cached and self.namespace.cached.as_read("shop")
        situation = PlanInput(US, CONFIG_MAPS, sites, None, namespace, enabled=self.enabled.cached)
        return decide(self.resource.cached.as_read("app"), situation)

    def action_for(self, intent, thing):
        """The controller's own choice. The model has no managedFields, so the value stands in."""
        copy = thing and thing.as_read()
        if isinstance(intent, Write):
            intact = thing is not None and thing.value == intent.document()["data"]["k"]
            return next_write(intent, copy, intact, ran="")
        owner = self.resource.cached.as_read("app").metadata
        return copy and next_removal(intent, copy, RemovalInput(US, CONFIG_MAPS, owner))

    # The promises.

    def expected(self, member):
        """The kind of intent that the design asks for, given what the caches say."""
        source, namespace = self.resource.cached, self.namespace.cached
        if not source.deleting:
            if not (namespace and self.enabled.cached):
                return Hold
            if INVALID in (source.placement, namespace.placement):
                return Hold
            if all(s.selects(member, self.regions.cached[member]) for s in (source, namespace)):
                return Hold if source.overrides.get(member) == BROKEN else Write
        if markers.ORPHAN in source.switches:
            return Release
        return Remove if self.enabled.cached and not source.switches else Hold

    @invariant()
    def unknown_is_not_unwanted(self):
        decision = self.decision()
        for member in MEMBERS:
            assert type(decision.intent_for(member)) is self.expected(member)

    @invariant()
    def whatever_might_be_sent_is_allowed(self):
        for request in self.requests():
            self.outcome(request)

    def land(self, request):
        things = self.things[request.member]
        if things.true == request.expects:  # Its preconditions hold.
            things.set(self.outcome(request))

    def outcome(self, request):
        source, thing, version = request.source, request.expects, next(self.numbers)
        assert markers.PAUSED not in source.switches
        match request.action:
            case DeleteCopy(guards=guards):
                assert isinstance(request.intent, Remove) and thing.is_ours
                assert Guard.BUDGET in guards and (source.deleting or Guard.HOST in guards)
                assert thing.author[1] == source.uid and thing.author[2] <= source.generation
                thing = None
            case ReleaseCopy() | ReleaseStray():
                assert thing.is_ours
                thing = Thing(thing.uid, version, thing.value)
            case CreateCopy() | UpdateCopy():
                write = request.intent
                assert not (thing and self.is_off_limits(thing, source))
                uid = thing.uid if thing else f"uid{version}"
                author = US, source.uid, source.generation
                thing = Thing(uid, version, *self.check_document(write.document()), author)
            case other:
                raise AssertionError(f"no object in the model calls for {other}")
        return thing

    def is_off_limits(self, thing, source):
        return thing.label == "false" or (
            thing.author[0] != US if thing.author else not source.adopt
        )

    def check_document(self, document):
        """A copy stays where it belongs. Returns its value, label and stamp."""
        metadata = document["metadata"]
        assert metadata.keys() == {"name", "namespace", "labels", "annotations"}
        assert (document["kind"], metadata["namespace"], metadata["name"]) == (
            "ConfigMap",
            "shop",
            "app",
        )
        label, stamp = metadata["labels"][markers.MANAGED], metadata["annotations"][markers.STAMP]
        return document["data"]["k"], label, stamp

    def check_settled(self, member, source, thing):
        expected = self.expected(member)
        if expected is Write and markers.PAUSED not in source.switches:
            assert thing
            if not self.is_off_limits(thing, source):
                assert thing.is_ours
                assert (thing.author[1], thing.value) == (source.uid, source.value_in(member))
        elif expected in (Remove, Release) and thing and thing.is_ours:
            assert expected is Remove and not source.deleting
            assert thing.author[1] == source.uid and thing.author[2] > source.generation


TestFederation = Federation.TestCase
TestFederation.settings = settings(
    max_examples=300, stateful_step_count=20, derandomize=True, deadline=None, database=None
)
