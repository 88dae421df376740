"""Which faults strike, where, and for how long. They overlap."""

import time
from contextlib import ExitStack, contextmanager
from functools import partial

from tests.chaos import network, rollouts
from tests.chaos.testbed import LEASE_SECONDS
from tests.e2e.harness import SYSTEM

_NETWORK = {
    "cut off": (4, [network.Cut]),
    "black hole": (3, [network.BlackHole]),
    "slow": (2, [network.Slow]),
    "429": (2, [network.Throttled]),
    "5xx": (3, [network.ServerError]),
    "expired token": (2, [network.ExpiredToken]),
    "lost answers": (4, [network.LostAnswer]),
    "late writes": (4, [network.LateWrite]),
    "expired watches": (2, [network.ExpiredWatch]),
    "torn watches": (2, [network.TornWatch]),
    "lagging watches": (6, [network.LaggingWatch]),
    "expired pages": (1, [network.SmallPages, network.ExpiredPage, network.ExpiredWatch]),
}


class Faults:
    def __init__(self, testbed, users, random):
        self._testbed = testbed
        self._users = users
        self._random = random
        self._active = []
        self._kinds = {
            name: (weight, partial(self._in_network, faults))
            for name, (weight, faults) in _NETWORK.items()
        } | {
            "server frozen": (3, self._freeze_server),
            "server killed": (0.6, self._kill_server),
            "member unjoined": (1, self._unjoin),
            "member paused": (2, partial(self._disturb_wave, rollouts.paused)),
            "member relabelled": (2, partial(self._disturb_wave, rollouts.out_of_its_wave)),
            "controller killed": (2, self._kill_replica),
            "controller stopped": (1, self._stop_replica),
            "controller frozen": (0.7, self._freeze_replica),
        }

    def strike(self):
        """Returns False if the fault that was drawn has no target just now."""
        weights = [weight for weight, _ in self._kinds.values()]
        (name,) = self._random.choices(list(self._kinds), weights)
        seconds = self._random.uniform(0.3, 3) + LEASE_SECONDS * (name == "controller frozen")
        cluster = self._random.choice(list(self._testbed.clusters.values()))
        replica = self._random.choice(self._testbed.replicas)
        target = replica if name.startswith("controller") else cluster
        if not (fault := self._kinds[name][1](target)):
            return False
        what = f"{name}: {f'pid/{replica.pid}' if target is replica else cluster.name}"
        self._testbed.note(f"FAULT {what}")
        self._testbed.counts[f"fault: {name}"] += 1
        stack = ExitStack()
        stack.callback(self._testbed.note, f"over  {what}")
        stack.enter_context(fault)
        self._active.append((time.monotonic() + seconds, name, stack))
        return True

    def heal(self, everything=False):
        now = float("inf") if everything else time.monotonic()
        # Putting a member right needs the host, so it comes last, or waits.
        for entry in sorted(self._active, key=lambda entry: entry[1].startswith("member")):
            due, name, stack = entry
            if due <= now and not (name.startswith("member") and self._host_is_down):
                self._active.remove(entry)
                stack.close()

    @property
    def _host_is_down(self):
        return self._testbed.host in self._testbed.down

    @contextmanager
    def _in_network(self, faults, cluster):
        # Half of them spare some requests, which tears sequences of requests apart.
        spared = self._random.choice([0, 0.5])
        dice = type(self._random)(self._random.random())
        with ExitStack() as stack:
            for fault in faults:
                proxy = self._testbed.proxies[cluster.name]
                stack.enter_context(proxy.suffering(fault(lambda _: dice.random() >= spared)))
            yield

    def _freeze_server(self, cluster):
        return self._take_down(cluster, cluster.freeze, cluster.thaw)

    def _kill_server(self, cluster):
        self._testbed.crashed.add(cluster.name)
        return self._take_down(cluster, cluster.stop, cluster.start)

    def _kill_replica(self, replica):
        # Where it was the only one, its successor may be spared the wait for the Lease.
        release = len(self._testbed.replicas) == 1 and self._random.random() < 0.7
        kill = partial(replica.kill, release_lease=release and not self._host_is_down)
        return replica.pid and self._take_down(replica, kill, lambda: None)

    def _stop_replica(self, replica):
        return replica.pid and self._take_down(replica, replica.stop, lambda: None)

    def _freeze_replica(self, replica):
        return replica.pid and self._take_down(replica, replica.freeze, replica.thaw)

    def _unjoin(self, cluster):
        name = cluster.name
        if not self._host_is_down and self._testbed.host.get("KubeFedCluster", SYSTEM, name):
            return _between(partial(self._users.unjoin, name), partial(self._users.join, name))

    def _disturb_wave(self, disturbance, cluster):
        return None if self._host_is_down else disturbance(self._testbed, cluster.name)

    def _take_down(self, target, down, up):
        def begin():
            self._testbed.down.add(target)
            down()

        def end():
            up()
            self._testbed.down.remove(target)

        return None if target in self._testbed.down else _between(begin, end)


@contextmanager
def _between(begin, end):
    begin()
    yield
    end()
