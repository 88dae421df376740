"""A member's worker by itself: one owner with many objects, of types that are not enabled."""

import asyncio
from unittest.mock import Mock, create_autospec

import msgspec
import pytest

from federation.api import markers
from federation.api.cluster import Cluster, KubeFedClusterSpec, SecretRef
from federation.api.config import ConfigSpec
from federation.api.federated import Cause, State
from federation.api.settings import Settings
from federation.clusters.connection import ClusterConnection
from federation.kube import kubeconfig
from federation.kube.client import Client
from federation.kube.clock import Clock
from federation.member.host import Assignment, DeletionCheck, Watch, WorkerOptions
from federation.member.limiter import FleetLoad
from federation.member.worker import MemberWorker
from federation.objects import Metadata, ResourceType
from federation.plan.intents import Body, Release, Remove, Write
from federation.plan.names import CopyId
from federation.plan.reports import all_removed
from tests.e2e.harness import eventually, labelled, plain, standing, unique

AGENT = "worker-test"
LIMITS = ResourceType("", "v1", "limitranges", "LimitRange")
QUOTAS = ResourceType("", "v1", "resourcequotas", "ResourceQuota")
TYPES = {"first": LIMITS, "second": QUOTAS, "third": LIMITS, "free": QUOTAS}


REMOVE = Remove({}, Cause.RESOURCE_DELETED)


class Application:
    """Plays the host's side for one worker, which runs against a real member."""

    def __init__(self, member, client):
        self.member, self.namespace = member, unique("worker")
        self.metadata = Metadata("shop", self.namespace, "owner", generation=1)
        self.stale, self.changed_at, self.planned_at = False, 0, 0
        self.ids = {name: CopyId(t.name, (self.namespace, name)) for name, t in TYPES.items()}
        self.check = create_autospec(DeletionCheck)
        config, watches = ConfigSpec(), {type_.name: Watch(type_) for type_ in TYPES.values()}
        cluster = Cluster(Metadata("m"), KubeFedClusterSpec("127.0.0.1", SecretRef("m")))
        self.connection = ClusterConnection(cluster, client, config.cluster_health_check)
        owners = Mock(**{"assignment_for.return_value": None, "is_paused.return_value": False})
        budgets = Mock(store_budget=self._store_budget, **{"held.return_value": None})
        given = Settings("system", config), Clock(), watches, FleetLoad(), owners
        options = WorkerOptions(self.namespace, *given, self.check, budgets, Mock())
        self.worker = MemberWorker(self.connection, options)

    async def _store_budget(self, cluster, budget):
        cluster.status.deletion_budget = budget
        return True

    def write(self, name, *after, **spec):
        type_, hash_ = TYPES[name], str(spec)
        rest = msgspec.json.encode({"apiVersion": "v1", "kind": type_.kind, "spec": spec})
        body = Body(type_, self.ids[name].key, {markers.MANAGED: "true"}, {}, rest, hash_)
        self.assign(name, Write(body, markers.Stamp(self.namespace, "owner", 1, hash_)), *after)

    def assign(self, name, intent, *after):
        after = tuple(self.ids[each] for each in after)
        assignment = Assignment(self.ids[name], TYPES[name], self, intent, True, after=after)
        self.worker.assign(assignment, None, edited=True)

    def states(self):
        reports = {name: self.worker.report(id_) for name, id_ in self.ids.items()}
        return {name: each.outcome.state for name, each in reports.items() if each and each.outcome}

    def copy(self, name):
        return self.member.get(TYPES[name].kind, self.namespace, name)

    def succeeded(self, audit):
        writes = audit.writes(AGENT, namespace=self.namespace)
        return [each.name for each in writes if each.code < 300 and each.name != "free"]


@pytest.fixture
async def app(fleet):
    member = fleet.member1
    async with Client(kubeconfig.load(member.kubeconfig, member.context).access, AGENT) as client:
        app = Application(member, client)
        member.create(plain("Namespace", None, app.namespace))
        running = asyncio.create_task(app.worker.start(app.connection)())
        yield app
        running.cancel()
        await asyncio.wait([running])
        member.delete("Namespace", app.namespace)


async def until(*args):
    await asyncio.to_thread(eventually, *args)


async def test_copies_are_written_and_deleted_in_the_order_given(app):
    audit = app.member.audit()
    app.write("third", "second")
    app.write("second", "first")
    app.write("first", limits="not a list")
    app.write("free")
    await until(app.states, {"first": State.CREATION_FAILED, "free": State.OK})
    assert [name for name in TYPES if app.copy(name)] == ["free"]
    app.write("first")
    await until(app.states, dict.fromkeys(TYPES, State.OK))
    await until(lambda: app.succeeded(audit), ["first", "second", "third"])

    app.member.patch(app.copy("third"), {"metadata": {"finalizers": ["a.b/c"]}})
    app.metadata.deletion_timestamp, audit = "now", app.member.audit()
    app.assign("first", REMOVE, "second")
    app.assign("second", REMOVE, "third")
    app.assign("third", REMOVE)
    app.assign("free", REMOVE)
    await until(app.states, {"third": State.WAITING_FOR_REMOVAL, "free": State.OK})
    assert standing(app.copy("second")) == "managed"
    app.member.patch(app.copy("third"), {"metadata": {"finalizers": None}})
    await until(lambda: all_removed(map(app.worker.report, app.ids.values())))
    await until(lambda: app.succeeded(audit), ["third", "second", "first"])
    assert not any(map(app.copy, TYPES))


@pytest.mark.parametrize("meanwhile", ["host differs", "owner changes", "wanted", "opted out"])
async def test_what_happens_during_the_last_check_stops_the_delete(app, meanwhile):
    app.write("first")
    await until(app.states, {"first": State.OK})
    before = app.copy("first")

    async def confirms(_copy):
        if meanwhile == "owner changes":
            app.stale = True
        elif meanwhile == "wanted":
            app.write("first")
        elif meanwhile == "opted out":
            app.member.patch(before, labelled(markers.MANAGED, "false"))
        return meanwhile != "host differs"

    app.check.confirms.side_effect = confirms
    app.assign("first", Remove({}, Cause.RESOURCE_EDITED))
    await until(lambda: app.check.confirms.called)
    await until(lambda: app.check.confirms.call_count > 1 or app.worker.queue.idle)
    assert app.copy("first")["metadata"]["uid"] == before["metadata"]["uid"]


async def test_a_release_or_a_delete_waits_while_its_owner_is_out_of_date(app):
    for name in "first", "second":
        app.write(name)
    await until(app.states, {"first": State.OK, "second": State.OK})
    app.stale, app.metadata.deletion_timestamp = True, "now"
    app.assign("first", Release())
    app.assign("second", REMOVE)
    await until(lambda: app.worker.queue.metrics.retries >= 4)
    assert standing(app.copy("first")) == standing(app.copy("second")) == "managed"
    app.stale = False
    await until(lambda: (standing(app.copy("first")), app.copy("second")), ("unmarked", None))
