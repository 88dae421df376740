"""A member's worker by itself: one owner with many objects, of types that are not enabled."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock, create_autospec

import msgspec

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
from federation.plan.intents import Body, Remove, Write
from federation.plan.names import CopyId
from federation.plan.reports import all_removed
from tests.e2e.harness import eventually, plain, standing, unique

AGENT = "worker-test"
LIMITS = ResourceType("", "v1", "limitranges", "LimitRange")
QUOTAS = ResourceType("", "v1", "resourcequotas", "ResourceQuota")
TYPES = {"first": LIMITS, "second": QUOTAS, "third": LIMITS, "free": QUOTAS}


async def test_copies_are_written_and_deleted_in_the_order_given(fleet):
    member, namespace = fleet.member1, unique("worker")
    member.create(plain("Namespace", None, namespace))
    metadata = Metadata("shop", namespace, "owner", generation=1)
    owner = SimpleNamespace(metadata=metadata, stale=False, changed_at=0, planned_at=0)
    ids = {name: CopyId(type_.name, (namespace, name)) for name, type_ in TYPES.items()}

    def write(name, **spec):
        type_, hash_ = TYPES[name], str(spec)
        rest = msgspec.json.encode({"apiVersion": "v1", "kind": type_.kind, "spec": spec})
        body = Body(type_, ids[name].key, {markers.MANAGED: "true"}, {}, rest, hash_)
        return Write(body, markers.Stamp(namespace, metadata.uid, 1, hash_))

    def assign(name, intent, *after):
        after = tuple(ids[each] for each in after)
        assignment = Assignment(ids[name], TYPES[name], owner, intent, True, after=after)
        worker.assign(assignment, None, edited=True)

    def states():
        outcomes = {name: worker.report(id_).outcome for name, id_ in ids.items()}
        return {name: outcome.state for name, outcome in outcomes.items() if outcome}

    def found():
        return {name for name in TYPES if member.get(TYPES[name].kind, namespace, name)}

    def succeeded(audit):
        writes = audit.writes(AGENT, namespace=namespace)
        return [each.name for each in writes if each.code < 300 and each.name != "free"]

    async def until(*args):
        await asyncio.to_thread(eventually, *args)

    config, watches = ConfigSpec(), {type_.name: Watch(type_) for type_ in TYPES.values()}
    owners = Mock(**{"owner_of.return_value": owner, "assignment_for.return_value": None})
    given = Settings("system", config), Clock(), watches, FleetLoad(), owners
    budgets, check = Mock(**{"held.return_value": None}), create_autospec(DeletionCheck)
    options = WorkerOptions(namespace, *given, check, budgets, Mock())
    async with Client(kubeconfig.load(member.kubeconfig, member.context).access, AGENT) as client:
        cluster = Cluster(Metadata("m"), KubeFedClusterSpec("127.0.0.1", SecretRef("m")))
        connection = ClusterConnection(cluster, client, config.cluster_health_check)
        worker = MemberWorker(connection, options)
        running = asyncio.create_task(worker.start(connection)())
        try:
            audit = member.audit()
            assign("third", write("third"), "second")
            assign("second", write("second"), "first")
            assign("first", write("first", limits="not a list"))
            assign("free", write("free"))
            await until(states, {"first": State.CREATION_FAILED, "free": State.OK})
            assert found() == {"free"}
            assign("first", write("first"))
            await until(states, dict.fromkeys(TYPES, State.OK))
            await until(lambda: succeeded(audit), ["first", "second", "third"])

            member.patch("LimitRange", namespace, "third", {"metadata": {"finalizers": ["a.b/c"]}})
            metadata.deletion_timestamp, removal = "now", Remove({}, Cause.RESOURCE_DELETED)
            audit = member.audit()
            assign("first", removal, "second")
            assign("second", removal, "third")
            assign("third", removal)
            assign("free", removal)
            await until(states, {"third": State.WAITING_FOR_REMOVAL, "free": State.OK})
            assert standing(member.get("ResourceQuota", namespace, "second")) == "managed"
            member.patch("LimitRange", namespace, "third", {"metadata": {"finalizers": None}})
            await until(lambda: all_removed(map(worker.report, ids.values())))
            await until(lambda: succeeded(audit), ["third", "second", "first"])
            assert not found()
        finally:
            running.cancel()
            await asyncio.wait([running])
            member.delete("Namespace", namespace)
