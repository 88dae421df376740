"""The client and the controller, with a faulty network between them and a real API server."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from itertools import pairwise

import msgspec
import pytest
from aiohttp import web

from federation.kube import watch
from federation.kube.access import Access, Credential, CredentialProvider, Endpoint
from federation.kube.client import Client
from federation.kube.discovery import discover
from federation.kube.errors import ApiError, InvalidResponse, KubeError, TimedOut, Unreachable
from federation.kube.informer import Informer
from federation.kube.watch import Query
from federation.objects import CONFIG_MAPS, Object
from tests.chaos import network
from tests.chaos.proxy import Fault, Proxy, Reset
from tests.e2e.harness import SYSTEM, annotated, eventually, federated, labelled, placed_in

_WATCHED = {"watched": "yes"}


@pytest.fixture(scope="module")
def proxy(fleet):
    with Proxy(fleet.member1.plane) as proxy:
        yield proxy


@pytest.fixture
async def client(fleet, proxy):
    async with _client(fleet, proxy, Credential(fleet.member1.token)) as client:
        yield client


def _client(fleet, proxy, source):
    return Client(Access(Endpoint(proxy.server, fleet.member1.ca_pem), CredentialProvider(source)))


def _config_map(namespace, name):
    metadata = {"namespace": namespace, "name": name, "labels": _WATCHED}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


class _Answers(Fault):
    """Gives this answer in the server's place, and notes when."""

    def __init__(self, *args, **response):
        super().__init__(*args)
        self.times = []
        self._response = response

    async def on_request(self, call, send):
        self.times.append(time.monotonic())
        return web.Response(**self._response)


class _Cache(Informer):
    def __init__(self):
        self.removed, self.errors = [], []
        super().__init__(
            msgspec.json.Decoder(Object).decode,
            lambda old, new: new or self.removed.append(old.key[1]),
            lambda: self.error and self.errors.append(self.error),
        )

    async def holds(self, names):
        await _until(lambda: self.synced and sorted(item.key[1] for item in self), list(names))


async def _until(*args):
    await asyncio.to_thread(eventually, *args, timeout=30)


@asynccontextmanager
async def _watching(client, namespace):
    cache = _Cache()
    query = Query(CONFIG_MAPS, namespace, {"labelSelector": "watched=yes"})
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(cache.run(client, query))
        yield cache
        task.cancel()


def _is_list(call):
    return "limit" in call.url.query


async def test_a_cache_catches_up_after_a_410(fleet, namespace, proxy, client):
    old = fleet.member1.create(_config_map(namespace, "old"))
    with proxy.suffering(Fault(lambda call: call.is_watch)) as watches:
        async with _watching(client, namespace) as cache:
            await _until(lambda: watches.struck)
            with proxy.suffering(network.ExpiredWatch()):
                await _until(lambda: cache.errors)
                fleet.member1.delete(old)
                fleet.member1.create(_config_map(namespace, "new"))
            await cache.holds(["new"])
    assert cache.removed == ["old"]
    assert {error.code for error in cache.errors} == {410}


async def test_one_410_is_no_failure(fleet, namespace, proxy, client):
    expiry = network.ExpiredWatch(times=1)
    with proxy.suffering(expiry), proxy.suffering(Fault(_is_list)) as lists:
        async with _watching(client, namespace) as cache:
            await _until(lambda: len(lists.struck), 2)
            fleet.member1.create(_config_map(namespace, "a"))
            await cache.holds("a")
    assert cache.errors == []


async def test_a_watch_that_goes_silent_is_replaced(fleet, namespace, proxy, client, monkeypatch):
    monkeypatch.setattr(watch, "_TERM_SECONDS", (1, 1))
    monkeypatch.setattr(watch, "_GRACE_SECONDS", 1)
    with proxy.suffering(network.LaggingWatch()) as silence:
        async with _watching(client, namespace) as cache:
            await cache.listed.wait()
            fleet.member1.create(_config_map(namespace, "a"))
            await cache.holds("a")
    assert silence.struck
    assert isinstance(cache.errors[0], TimedOut)


async def test_an_event_torn_in_two_is_not_lost(fleet, namespace, proxy, client):
    # The first tear breaks the connection; the second ends the answer as if all were well.
    with proxy.suffering(network.TornWatch(times=2)) as tears:
        async with _watching(client, namespace) as cache:
            await cache.listed.wait()
            for names in ("a", "ab", "abc"):
                fleet.member1.create(_config_map(namespace, names[-1]))
                await cache.holds(names)
    assert (len(tears.struck), cache.removed) == (2, [])


async def test_a_watch_whose_client_is_closed_fails_like_any_other(fleet, namespace, proxy):
    version = fleet.member1.create(_config_map(namespace, "a"))["metadata"]["resourceVersion"]
    fleet.member1.create(_config_map(namespace, "b"))
    async with _client(fleet, proxy, Credential(fleet.member1.token)) as client:
        stream = watch.watch_events(client, Query(CONFIG_MAPS, namespace), version)
        await anext(stream)
        # As when a member is unjoined: the read comes while the connection is still closing.
        closing = asyncio.create_task(client.__aexit__())
        await asyncio.sleep(0)
        with pytest.raises(Unreachable):
            async for _ in stream:
                pass
        await closing


async def test_a_list_that_expires_between_pages_removes_nothing(fleet, namespace, proxy, client):
    for name in "abcde":
        fleet.member1.create(_config_map(namespace, name))
    async with _watching(client, namespace) as cache:
        await cache.holds("abcde")
        with proxy.suffering(network.SmallPages()) as pages:
            with proxy.suffering(network.ExpiredPage()) as expiry:
                with proxy.suffering(network.Cut()):
                    await _until(lambda: cache.errors)
                await _until(lambda: len(expiry.struck) > 1)
                assert not cache.synced
            await cache.holds("abcde")
    assert ["continue" in call.url.query for call in pages.struck][-3:] == [False, True, True]
    assert cache.removed == []


async def test_a_slow_list_does_not_take_back_our_own_write(fleet, namespace, proxy, client):
    first, *_ = [fleet.member1.create(_config_map(namespace, name)) for name in "abc"]
    cache, query = _Cache(), Query(CONFIG_MAPS, namespace, {"labelSelector": "watched=yes"})

    class WriteBetweenPages(Fault):
        async def on_request(self, call, send):
            self.written = fleet.member1.patch(first, {"data": {"k": "new"}})
            cache.record_write(msgspec.convert(self.written, Object))

    write = WriteBetweenPages(lambda call: "continue" in call.url.query, times=1)
    with proxy.suffering(network.SmallPages()), proxy.suffering(write):
        await cache.relist(client, query)
    assert cache.get((namespace, "a")).numeric_version == int(
        write.written["metadata"]["resourceVersion"]
    )


@pytest.mark.parametrize("body", ["<h1>Sign in</h1>", "", "[]", "{}"])
async def test_an_answer_from_something_else_is_a_failure(fleet, namespace, proxy, client, body):
    fleet.member1.create(_config_map(namespace, "a"))
    async with _watching(client, namespace) as cache:
        with proxy.suffering(_Answers(lambda call: True, text=body)):
            with pytest.raises(InvalidResponse):
                await discover(client)
            await _until(lambda: cache.errors)
            assert isinstance(cache.error, InvalidResponse)
        await cache.holds("a")


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_obeyed(proxy, client, status):
    with proxy.suffering(
        _Answers(lambda call: True, 2, status=status, headers={"Retry-After": "1"})
    ) as refusals:
        assert await client.request("GET", "/healthz", accept="*/*") == b"ok"
    assert [later - earlier > 0.99 for earlier, later in pairwise(refusals.times)] == [True]


@pytest.mark.parametrize(("status", "attempts"), [(429, 4), (504, 1)])
async def test_a_write_is_repeated_only_if_it_cannot_have_landed(proxy, client, status, attempts):
    refusals = _Answers(lambda call: True, status=status, headers={"Retry-After": "0"})
    with proxy.suffering(refusals), pytest.raises(ApiError) as refused:
        await client.create(CONFIG_MAPS, "default", _config_map("default", "never"))
    assert (refused.value.code, len(refusals.struck)) == (status, attempts)


async def test_an_expired_credential_is_fetched_again_once(fleet, proxy):
    tokens = iter(["expired", fleet.member1.token, "expired too", "unused"])

    async def fetch():
        return Credential(next(tokens))

    async with _client(fleet, proxy, fetch) as client:
        with proxy.suffering(_Answers(lambda _: True, 1, status=429, headers={"Retry-After": "0"})):
            assert await client.get(CONFIG_MAPS, ("default", "none")) is None
        with proxy.suffering(network.ExpiredToken()), pytest.raises(ApiError) as refused:
            await client.get(CONFIG_MAPS, ("default", "none"))
    assert (refused.value.code, list(tokens)) == (401, ["unused"])


async def test_a_delete_is_not_resent_once_writes_are_barred(fleet, namespace, proxy, client):
    kept = fleet.member1.create(_config_map(namespace, "kept"))

    class Broken(Fault):
        async def on_request(self, call, send):
            raise Reset

    def fence():
        if broken.struck:
            raise KubeError("barred")

    client.before_write = fence
    with proxy.suffering(Broken(times=1)) as broken, pytest.raises(KubeError, match=r"^barred$"):
        await client.delete(CONFIG_MAPS, (namespace, "kept"))
    assert fleet.member1.get(kept)


@pytest.fixture
def app(fleet, namespace, proxy):
    """A federated ConfigMap, not yet created, with member1 behind the proxy."""
    with proxy.suffering(Fault(lambda call: call.is_watch)) as watches:
        fleet.host.patch(
            "KubeFedCluster", SYSTEM, "member1", {"spec": {"apiEndpoint": proxy.server}}
        )
        eventually(lambda: any(call.url.name == "configmaps" for call in list(watches.struck)))
    return federated("ConfigMap", namespace, "app", {"data": {"k": "1"}})


def _about(app):
    return lambda call: call.url.path.endswith(f"{app['metadata']['namespace']}/configmaps/app")


def _copy(member, app):
    return member.get("ConfigMap", app["metadata"]["namespace"], "app")


@pytest.mark.parametrize("fault", [network.ServerError, network.Throttled, network.ExpiredToken])
def test_refused_writes_are_reported_and_made_later(fleet, proxy, app, fault):
    with proxy.suffering(fault(_about(app))):
        fleet.host.create(app)
        fleet.cluster_status(app, "member2", None)
        assert fleet.cluster_status(app, "member1", "CreationFailed")["message"]
    fleet.propagated(app)
    assert _copy(fleet.member1, app)["data"] == {"k": "1"}


def test_writes_that_land_unanswered_are_made_once(fleet, namespace, proxy, app):
    audit = fleet.member1.audit()
    with proxy.suffering(network.LostAnswer(_about(app))) as lost:
        fleet.propagated(fleet.host.create(app))
        fleet.propagated(fleet.host.patch(app, {"spec": {"template": {"data": {"k": "2"}}}}))
        assert _copy(fleet.member1, app)["data"] == {"k": "2"}
        fleet.host.delete(app, wait=True)
    assert [call.method for call in lost.struck][:3] == ["PATCH", "PATCH", "DELETE"]
    landed = [w.verb for w in audit.writes(namespace=namespace, name="app") if w.code < 300]
    assert (landed, _copy(fleet.member1, app)) == (["patch", "patch", "delete"], None)


def test_a_copy_whose_creation_nobody_saw_is_still_deleted(fleet, proxy, app):
    with proxy.suffering(network.LaggingWatch()), proxy.suffering(network.LostAnswer(times=1)):
        with proxy.suffering(network.ServerError(_about(app))):
            fleet.host.create(app)
            fleet.cluster_status(app, "member1", "CreationFailed")
            assert _copy(fleet.member1, app)
            fleet.host.delete(app)
            fleet.cluster_status(app, "member1", "RetrievalFailed")
        eventually(lambda: fleet.host.get(app), None)
        assert _copy(fleet.member1, app) is None


@pytest.mark.parametrize("data", [{"k": "late"}, {"added": "late"}], ids=["patch", "apply"])
def test_a_write_that_lands_late_does_not_undo_a_newer_one(fleet, namespace, proxy, app, data):
    fleet.propagated(fleet.host.create(app))
    with proxy.suffering(network.LateWrite(_about(app), times=1)) as late:
        fleet.host.patch(app, {"spec": {"template": {"data": data}}})
        eventually(lambda: b'"late"' in late.struck[0].body)
        fleet.propagated(fleet.host.patch(app, {"spec": {"template": {"data": {"k": "3"}}}}))
    version = _copy(fleet.member1, app)["metadata"]["resourceVersion"]
    eventually(lambda: proxy.writes_under_way, [])
    assert _copy(fleet.member1, app)["metadata"]["resourceVersion"] == version


def test_a_member_whose_token_expires_keeps_its_copies(fleet, proxy, app):
    fleet.propagated(fleet.host.create(app))
    uid = _copy(fleet.member1, app)["metadata"]["uid"]
    with proxy.suffering(network.ExpiredToken()):
        fleet.host.patch(app, {"spec": {"template": {"data": {"k": "2"}}}})
        assert "credentials" in fleet.cluster_status(app, "member1", "ClusterNotReady")["message"]
        fleet.cluster_status(app, "member2", None)
    fleet.propagated(app)
    copy = _copy(fleet.member1, app)
    assert (copy["metadata"]["uid"], copy["data"]) == (uid, {"k": "2"})


def test_a_repair_that_breaks_off_is_finished_later(fleet, proxy, app):
    fleet.propagated(fleet.host.create(app))
    # The fields that kubectl took are taken back first, and then the apply fails.
    applies = network.ServerError(lambda call: "force" in call.url.query, times=1)
    with proxy.suffering(applies):
        edit = {"data": {"k": "x", "added": "x"}}
        fleet.member1.patch(_copy(fleet.member1, app), edit, manager="kubectl-edit")
        eventually(lambda: _copy(fleet.member1, app)["data"], {"k": "1"})
    assert applies.struck


@pytest.mark.parametrize("lags", ["kubefedclusters", "federatedconfigmaps", "federatednamespaces"])
def test_a_lagging_watch_of_the_host_deletes_no_copy_that_is_wanted(
    fleet, namespace, tmp_path, lags
):
    resource = fleet.propagate(federated("ConfigMap", namespace, "app"))
    uid = _copy(fleet.member2, resource)["metadata"]["uid"]
    member = fleet.host.get("KubeFedCluster", SYSTEM, "member2")
    edited = resource
    if lags == "federatednamespaces":
        edited = fleet.host.get("FederatedNamespace", namespace, namespace)
    fleet.host.patch(
        "KubeFedConfig", SYSTEM, "kubefed", {"spec": {"deletionBudget": {"indirectRemovals": 0}}}
    )
    with Proxy(fleet.host.plane) as host:
        keys, kubeconfig = fleet.host.plane.credentials, tmp_path / "kubeconfig"
        kubeconfig.write_text(
            json.dumps(keys.kubeconfig(fleet.host.context, host.server, keys.admin_token))
        )
        fleet.controller.restart("--kubeconfig", kubeconfig)
        placement = {"clusters": None, "clusterSelector": {"matchLabels": {"region": "eu"}}}
        fleet.host.patch(edited, {"spec": {"placement": placement}})
        token = fleet.cluster_status(resource, "member2", "RemovalHeld")["hold"]["token"]
        with host.suffering(network.LaggingWatch(lambda call: call.url.name == lags)):
            # The first change selects member2 again, but only the second, an approval, is seen.
            if lags == "kubefedclusters":
                fleet.patch_member("member2", labelled("region", "eu"))
            else:
                fleet.host.patch(edited, placed_in("host", "member1", "member2"))
            approving, audit = resource, fleet.host.audit()
            if lags == "federatedconfigmaps":
                held = eventually(lambda: fleet.host.get(member)["status"]["heldRemovals"])
                approving, token = member, held["token"]
            fleet.host.patch(approving, annotated("federation.k8s.io/approve-removals", token))
            verb = "list" if lags == "kubefedclusters" else "get"
            eventually(lambda: len(audit.requests(verb=verb, resource=lags)) >= 2)
        fleet.propagated(resource)
        fleet.controller.stop()
    assert _copy(fleet.member2, resource)["metadata"]["uid"] == uid
