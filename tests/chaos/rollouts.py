"""Staged rollouts: good and bad revisions, a stand-in for kubelets, and what must hold.

Each member is a wave of its own. No pod runs: a copy is made Ready, or Failed if its value is bad.
"""

import time
from contextlib import contextmanager, suppress

from tests.chaos import model
from tests.chaos.model import PAUSED, key_of, value_of
from tests.e2e.harness import SYSTEM, ApiError, annotated, federated, labelled

NAMESPACE = model.NAMESPACES[-1]
WAVES = "member1", "member2", "host"
_KIND = "Deployment"
_OUT_OF_WAVE = labelled("name", None)
_COUNTS = "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"


def staged_resources():
    waves = [{"clusterSelector": {"matchLabels": {"name": name}}} for name in WAVES[:-1]]
    for name, on_failure in ("a", "Halt"), ("b", "Rollback"), ("c", "Rollback"):
        rollout = {"waves": waves, "soak": "200ms", "onFailure": on_failure}
        body = model.template(_KIND, "v0")
        yield federated(_KIND, NAMESPACE, name, body, selector={}, rollout=rollout)


@contextmanager
def paused(testbed, member):
    _patch_if_joined(testbed, member, annotated(PAUSED, "true"))
    yield
    _patch_if_joined(testbed, member, annotated(PAUSED, None))


@contextmanager
def out_of_its_wave(testbed, member):
    """Removes the label that the member's wave selects. No placement uses that label."""
    _patch_if_joined(testbed, member, _OUT_OF_WAVE)
    yield
    _patch_if_joined(testbed, member, labelled("name", member))


def _patch_if_joined(testbed, member, patch):
    if testbed.host.get("KubeFedCluster", SYSTEM, member):
        testbed.fleet.patch_member(member, patch)


def _is_bad(value):
    return value.startswith("bad")


def _age(value):
    """Values are numbered as they are written."""
    return int(value.lstrip("vbad"))


class Rollouts:
    def __init__(self, testbed, timeline):
        self._testbed = testbed
        self._timeline = timeline
        self._ready_at = {}
        """When each copy became ready, by member, key and value."""
        self._skippable = set()
        """Member, key and value, where the member may have been out of its wave at the start."""
        self._values = {}
        """The value in each spec, by key and generation."""
        self._empty_waves = {}
        """By key and value: the members whose waves were empty when status first listed them."""
        self._newest_bad = {}
        self._written = {}
        """By member and key: the controller's latest value."""

    def play_kubelets(self):
        for member, cluster in self._testbed.clusters.items():
            for copy in () if cluster in self._testbed.down else cluster.list(_KIND, NAMESPACE):
                if copy["status"].get("observedGeneration") != copy["metadata"]["generation"]:
                    with suppress(ApiError):  # It has changed meanwhile.
                        self._run_pods(member, cluster, copy)

    def _run_pods(self, member, cluster, copy):
        value, metadata = value_of(_KIND, copy), copy["metadata"]
        stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        status = dict.fromkeys(_COUNTS, 1) | {
            "observedGeneration": metadata["generation"],
            "conditions": [stuck] if _is_bad(value) else None,
        }
        began = time.time()
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        cluster.patch(copy, patch, subresource="status")
        if not _is_bad(value):
            self._ready_at.setdefault((member, key_of(copy), value), began)

    def judge(self, records):
        """Yields each write that came too early, or that took a member back for no reason."""
        self._learn_from_edits(records)
        self._learn_from_statuses(records)
        writes = [r for r in records if r.by_controller and r.is_write and r.key[1] == NAMESPACE]
        for write in sorted(writes, key=lambda write: write.received):
            value = write.key[0] == _KIND and value_of(_KIND, write.sent_body)
            previous = self._written.get((write.cluster, write.key))
            if value and value != previous:
                self._written[write.cluster, write.key] = value
                if previous and _age(value) < _age(previous):
                    yield from self._judge_step_back(write, value, previous)
                else:
                    yield from self._judge_step(write, value)

    def _learn_from_edits(self, records):
        states = self._timeline.states
        absent = {member for state in states for member in WAVES if member not in state.members}
        absent |= {record.name for record in records if record.sent_body == _OUT_OF_WAVE}
        for key, resource in (item for state in states for item in state.resources.items()):
            if rollout := resource["spec"].get("rollout"):
                value = value_of(_KIND, resource["spec"]["template"])
                self._values[key, resource["metadata"]["generation"]] = value
                self._skippable |= {(member, key, value) for member in absent}
                if _is_bad(value) and rollout["onFailure"] == "Rollback":
                    self._newest_bad[key] = _age(value)

    def _learn_from_statuses(self, records):
        for record in sorted(records, key=lambda record: record.received):
            patch = record.sent_body if isinstance(record.sent_body, list) else []
            for status in (step["value"] for step in patch if step["path"] == "/status"):
                if waves := status.get("rollout", {}).get("waves"):
                    key = _KIND, record.namespace, record.name
                    # While a resource cannot be decided, its status keeps the earlier rollout.
                    newest = status["rollout"]["history"][-1]
                    value = self._values[key, newest["generation"]]
                    pairs = zip(WAVES, waves, strict=True)
                    empty = {member for member, wave in pairs if wave.get("skipped") == "Empty"}
                    self._empty_waves.setdefault((key, value), empty)

    def _judge_step(self, write, value):
        self._testbed.counts["rollout steps"] += 1
        # A member whose own wave was empty goes last.
        empty = self._empty_waves.get((write.key, value), set())
        earlier = WAVES[: -1 if write.cluster in empty else WAVES.index(write.cluster)]
        self._testbed.counts["rollout steps past an empty wave"] += bool(empty)
        for member in earlier:
            place = member, write.key, value
            ready = self._ready_at.get(place, float("inf")) <= write.received
            if not ready and not (member in empty and place in self._skippable):
                yield f"{write}: wrote {value} before it was ready in {member}"

    def _judge_step_back(self, write, value, previous):
        self._testbed.counts["rollout steps back"] += 1
        if self._newest_bad.get(write.key, -1) < _age(previous):
            yield f"{write}: went back from {previous} to {value}, though nothing was rolled back"

    def out_of_step(self, resource, copies):
        """`copies` has each member's, or None."""
        wanted = value_of(_KIND, resource["spec"]["template"])
        values = {copy and value_of(_KIND, copy) for copy in copies}
        state = resource.get("status", {}).get("rollout", {})
        if not _is_bad(wanted):
            phase, settled = "Complete", values == {wanted}
        elif resource["spec"]["rollout"]["onFailure"] == "Halt":
            phase, settled = "Halted", wanted in values
        else:
            phase, settled = "RolledBack", len(values) == 1 and wanted not in values
        if state.get("phase") != phase or not settled or values & {None, "drift"}:
            return f"the members run {values} for {wanted}, and the rollout is {state}"
