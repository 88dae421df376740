"""Right after `rollout resume`, a status may still say Paused. Commands must not give up on it."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from federation.admin.host import Host, HostCache, TypedResource
from federation.admin.host import cache as host_cache
from federation.admin.removals import holds
from federation.admin.removals.waiting import Waiter
from federation.api import markers
from federation.api.federated import read_federated
from federation.api.typeconfig import type_config_for
from federation.objects import CONFIG_MAPS


def deleted(state, annotations=None):
    metadata = {
        "name": "app",
        "namespace": "shop",
        "uid": "1",
        "deletionTimestamp": "2030-01-01T00:00:00Z",
        "finalizers": [markers.FINALIZER],
        "annotations": annotations or {},
    }
    entry = {"name": "paris", "status": state, "hold": {"cause": "ResourceDeleted", "token": "t"}}
    body = {"metadata": metadata, "spec": {"template": {}}, "status": {"clusters": [entry]}}
    return [TypedResource(type_config_for(CONFIG_MAPS), read_federated(msgspec.json.encode(body)))]


class ScriptedCache(HostCache):
    """Each change moves on to the next list of resources."""

    any_listed = True
    plannable = True

    def resources(self):
        return self.script[0]

    async def changed(self, timeout=None):
        self.script.pop(0)


@pytest.fixture
def cache(monkeypatch):
    async def patch(*args, **kwargs):
        pass

    async def cache_for(*args):
        return cache

    cache = ScriptedCache(Host(SimpleNamespace(patch=patch), None, "system"), ())
    cache.watching = asyncio.Lock
    monkeypatch.setattr(holds, "_cache_for", cache_for)
    return cache


async def keep(cache, *script):
    cache.script = list(script)
    return await holds.keep(cache.host, "shop", holds.held_in(script[0][0], None), Waiter(60))


async def test_keep_waits_for_a_resumed_copy(cache):
    assert await keep(cache, deleted("Paused"), []) == {}


async def test_keep_does_not_wait_for_a_copy_that_is_still_paused(cache):
    left = await keep(cache, deleted("Paused", {markers.PAUSED: "true"}), [])
    assert left == {"configmap/app -n shop in paris": "Paused"}


@pytest.mark.parametrize(("grace", "left"), [(60, 0), (0, 1)])
async def test_a_tenant_trusts_the_status_only_after_a_while(cache, monkeypatch, grace, left):
    cache.plannable = False
    monkeypatch.setattr(host_cache, "RESUME_SECONDS", grace)
    assert len(await keep(cache, deleted("Paused"), [])) == left


async def test_approve_does_not_take_a_resumed_copy_for_blocked(cache):
    cache.script = [deleted("Paused"), deleted("RemovalHeld")]
    (held,) = await holds.find(cache.host, "shop", None, timeout=60)
    assert not held.blocker
