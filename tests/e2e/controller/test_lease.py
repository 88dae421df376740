"""kube/lease.py against a real API server."""

import asyncio
from dataclasses import replace

import pytest

from federation.kube import kubeconfig
from federation.kube.client import Client
from federation.kube.lease import LEASES, Fenced, Lease, LeaseTiming
from tests.e2e.harness import unique

BRIEF = LeaseTiming(duration=2, renew_deadline=1, retry_period=0.2)
FOREVER = LeaseTiming(duration=3600, renew_deadline=3000, retry_period=1000)


@pytest.fixture
async def client(fleet):
    async with Client(kubeconfig.load(fleet.kubeconfig, fleet.host.context).access) as opened:
        yield opened


@pytest.fixture
async def key(client):
    key = "default", unique("lease")
    yield key
    await client.delete(LEASES, key)


async def test_rivals_take_turns_and_a_release_wakes_the_next(client, key):
    leases = [Lease(client, key, f"rival-{n}", FOREVER) for n in range(6)]
    holders = []

    async def take_a_turn(lease):
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(lease.watch())
            await lease.acquire()
            await client.get(LEASES, key)  # Gives the others time to get it wrong.
            holders.append([other.identity for other in leases if other.held])
            await lease.release()
            watching.cancel()

    async with asyncio.timeout(60):
        await asyncio.gather(*map(take_a_turn, leases))
    assert sorted(holders) == [[lease.identity] for lease in leases]


async def test_the_fence_closes_before_a_silent_holder_is_replaced(client, key):
    silent, rival = Lease(client, key, "silent", BRIEF), Lease(client, key, "rival", BRIEF)
    with pytest.raises(Fenced):
        silent.fence()
    await silent.acquire()
    assert not await rival.attempt()
    await rival.acquire()
    with pytest.raises(Fenced):
        silent.fence()
    assert not await silent.attempt()


async def test_a_rival_goes_by_the_holders_duration_and_not_its_own(client, key):
    await Lease(client, key, "holder", FOREVER).acquire()
    hasty = Lease(client, key, "hasty", replace(FOREVER, duration=0.001))
    assert not await hasty.attempt()
    assert not await hasty.attempt()


async def test_deleting_the_lease_lets_no_rival_in(client, key):
    holder, rival = Lease(client, key, "holder", FOREVER), Lease(client, key, "rival", FOREVER)
    await holder.acquire()
    assert not await rival.attempt()
    await client.delete(LEASES, key)
    assert not await rival.attempt()
    assert await holder.attempt()
    assert await client.get(LEASES, key)


async def test_a_holder_gives_up_a_lease_that_was_taken_from_it(client, key):
    holder = Lease(client, key, "holder", FOREVER)
    await holder.acquire()
    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(holder.watch())
        await client.patch(LEASES, key, {"spec": {"holderIdentity": "usurper"}})
        await holder.keep()
        watching.cancel()
    assert not holder.held
    await holder.release()
    assert b'"holderIdentity":"usurper"' in await client.get(LEASES, key)
