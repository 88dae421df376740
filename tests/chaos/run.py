"""Rounds of faults and edits. After each, the faults end and the oracle checks the result."""

import time
from functools import partial
from random import Random

from tests.chaos.faults import Faults
from tests.chaos.model import Timeline
from tests.chaos.oracle import Oracle
from tests.chaos.rollouts import Rollouts
from tests.chaos.testbed import QUICK, running_testbed
from tests.chaos.users import Users
from tests.e2e.harness import eventually

_TICK_SECONDS = 0.02
_FAULTS_PER_SECOND = 1.5
_EDITS_PER_SECOND = 6
_KUBELET_ROUNDS_PER_SECOND = 3
# Retries are up to 30 s apart, and a rollout may have all its waves still to go.
_SETTLING_SECONDS = 120
_REST_SECONDS = 2


class Violation(AssertionError):
    pass


def run(folder, seed, faults, per_round=25, replicas=1, say=print):
    """Returns counts of what happened. On a Violation, the logs are kept in `folder`/evidence."""
    config = QUICK | ({"sharding": "Enabled"} if replicas > 1 else {})
    with running_testbed(folder, config, replicas) as testbed:
        chaos = _Chaos(testbed, seed)
        chaos.begin()
        for done in range(0, faults, per_round):
            chaos.storm(min(per_round, faults - done))
            seconds = chaos.check()
            say(f"{min(done + per_round, faults)} faults: in step after {seconds:.1f} s")
        chaos.check_rest()
        return testbed.counts


class _Arrivals:
    """Random moments at an average rate. After a stall, at most a second's worth is made up."""

    def __init__(self, random, per_second):
        self._gap = partial(random.expovariate, per_second)
        self._next = time.monotonic()

    def due(self):
        now = time.monotonic()
        if due := self._next <= now:
            self._next = max(self._next, now - 1) + self._gap()
        return due


class _Chaos:
    def __init__(self, testbed, seed):
        self._testbed = testbed
        self._timeline = Timeline()
        self._timing = Random(f"{seed} pace")
        self._users = Users(testbed, self._timeline, Random(f"{seed} users"))
        self._faults = Faults(testbed, self._users, Random(f"{seed} faults"))
        self._rollouts = Rollouts(testbed, self._timeline)
        self._oracle = Oracle(testbed, self._timeline, self._rollouts)

    def begin(self):
        self._users.set_up()
        self.check()

    def storm(self, faults):
        fault, edit, kubelets = (
            _Arrivals(self._timing, rate)
            for rate in (_FAULTS_PER_SECOND, _EDITS_PER_SECOND, _KUBELET_ROUNDS_PER_SECOND)
        )
        calm_at = float("inf")
        while time.monotonic() < calm_at:
            time.sleep(_TICK_SECONDS)
            self._faults.heal()
            self._testbed.keep_replicas_running()
            if kubelets.due():
                self._rollouts.play_kubelets()
            if edit.due():
                self._testbed.counts["edits"] += self._users.act()
            if faults and fault.due():
                faults -= self._faults.strike()
                calm_at = calm_at if faults else time.monotonic() + 1
        self._faults.heal(everything=True)

    def check(self):
        """Returns how many seconds it took until all was in step."""
        started = time.monotonic()
        while problems := self._unsettled():
            if time.monotonic() - started > _SETTLING_SECONDS:
                break
            for _ in range(_KUBELET_ROUNDS_PER_SECOND):
                self._rollouts.play_kubelets()
                time.sleep(1 / _KUBELET_ROUNDS_PER_SECOND)
        seconds = time.monotonic() - started
        problems = [f"not within {_SETTLING_SECONDS} s: {problem}" for problem in problems]
        _raise_any(self._oracle.violations() + problems)
        self._testbed.note("all is in step")
        self._timeline.start_afresh()
        for name in self._testbed.clusters:
            self._testbed.fleet.renew_budget(name)
        return seconds

    def check_rest(self):
        """At rest, a restart changes nothing in any member."""
        for replica in self._testbed.replicas:
            replica.stop()
        self._oracle.writes()
        self._testbed.keep_replicas_running()
        eventually(lambda: self._testbed.serving)
        time.sleep(_REST_SECONDS)
        writes = [write for write in self._oracle.writes() if write.is_about_a_copy]
        _raise_any([f"{write}: written at rest" for write in writes])

    def _unsettled(self):
        testbed = self._testbed
        testbed.keep_replicas_running()
        if approved := self._users.approve_removals():
            testbed.note(f"user {approved}")
        if not testbed.serving:
            return ["a replica is not ready"]
        if writes := [
            call for proxy in testbed.proxies.values() for call in proxy.writes_under_way
        ]:
            return [f"{call.method} {call.url} is under way" for call in writes]
        return self._oracle.out_of_step()


def _raise_any(problems):
    if problems:
        raise Violation("\n".join(["", *problems[:20]]))
