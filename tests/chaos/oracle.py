"""The oracle. It reads only the servers, their audit logs and what the controller printed."""

import json
from base64 import b64encode

from tests.chaos import model, tenant
from tests.chaos.budget import Budgets
from tests.chaos.history import AuditLog, History
from tests.chaos.model import Expectation, is_ours, key_of, stamp_of
from tests.chaos.writers import Writers
from tests.e2e.harness import SYSTEM, cluster_entry, condition

_SIGNS_OF_A_BUG = "Traceback", "unexpected failure", "was never retrieved", "never awaited"


class Oracle:
    def __init__(self, testbed, timeline, rollouts):
        self._rollouts = rollouts
        self._testbed = testbed
        self._timeline = timeline
        self._logs = {name: AuditLog(cluster) for name, cluster in testbed.clusters.items()}
        self._histories = {name: History(testbed, timeline, name) for name in testbed.clusters}
        self._writers = Writers(testbed)
        self._budgets = Budgets(testbed, timeline)

    def out_of_step(self):
        """Lists what has yet to happen. Once faults and edits stop, it must become empty."""
        state = self._timeline.now
        resources = _objects(self._testbed.host, "Federated")
        problems = [f"{key} is still on the host" for key in resources.keys() - state.resources]
        for member in self._testbed.host.list("KubeFedCluster", SYSTEM):
            # A hold outlasts a pause, or the loss of its FederatedNamespace, approved or not.
            held = member.get("status", {}).get("heldRemovals", {}).get("count", 0)
            entries = (cluster_entry(r, member["metadata"]["name"]) for r in resources.values())
            if (
                held != sum("hold" in entry for entry in entries)
                or condition(member, "Ready").get("status") != "True"
            ):
                problems.append(f"{member['metadata']['name']} has {member.get('status')}")
        problems += tenant.out_of_step(self._testbed.host)
        everywhere = {name: _objects(cluster) for name, cluster in self._testbed.clusters.items()}
        for key, resource in resources.items():
            copies = [objects.get(key) for objects in everywhere.values()]
            running_testbed = "rollout" in resource["spec"]
            if running_testbed and (problem := self._rollouts.out_of_step(resource, copies)):
                problems.append(f"{key}: {problem}")
        for member, objects in everywhere.items():
            for key in objects.keys() | state.resources.keys():
                resource = resources[key] if key in state.resources else None
                if problem := _compare(state, member, key, resource, objects.get(key)):
                    problems.append(f"{key} in {member}: {problem}")
        return problems

    def violations(self):
        """What should never have happened, since the last call."""
        problems, everything = [], []
        for member, cluster in self._testbed.clusters.items():
            records, history = self._logs[member].read_new(), self._histories[member]
            present = {obj["metadata"]["uid"] for obj in _objects(cluster).values()}
            problems += [*history.judge(records), *history.vanished(present)]
            everything += records
        for judge in self._rollouts, self._writers, self._budgets:
            problems += judge.judge(everything)
        return [*problems, *tenant.judge(everything), *self._bad_output(everything)]

    def writes(self):
        """The controller's writes, except to Leases, since this or `violations` last ran."""
        records = (record for log in self._logs.values() for record in log.read_new())
        return [r for r in records if r.by_controller and r.is_write and r.resource != "leases"]

    def _bad_output(self, records):
        secrets = [model.CANARY, *(cluster.token for cluster in self._testbed.clusters.values())]
        secrets += [b64encode(secret.encode()).decode().rstrip("=")[:40] for secret in secrets]
        # Every status, Event and version that it ever wrote, however briefly it stood.
        outputs = [
            (str(record), json.dumps(record.sent_body))
            for record in records
            if record.by_controller and record.resource != "secrets"
        ]
        for replica in self._testbed.replicas:
            lines = replica.output().splitlines()
            replica.forget_output()
            outputs += [(f"the log line {line[:200]}", line) for line in lines]
            outputs += [("/metrics", replica.metrics_text())] if replica.pid else []
            yield from (line for line in lines if any(sign in line for sign in _SIGNS_OF_A_BUG))
        for place, text in outputs:
            if any(secret in text for secret in secrets):
                yield f"a secret is in {place}"


def _objects(cluster, prefix=""):
    found = (obj for kind in model.KINDS.values() for obj in cluster.list(prefix + kind))
    return {key: obj for obj in found if (key := key_of(obj))[1].startswith(model.PREFIX)}


def _compare(state, member, key, resource, obj):
    ours = obj is not None and is_ours(obj)
    if resource is None:
        return "a copy has outlived its resource" if ours else None
    status = resource.get("status", {})
    if status.get("observedGeneration") != resource["metadata"]["generation"]:
        return f"the status is behind: {status}"
    if bool(condition(resource, "Paused")) != bool(model.annotation(resource, model.PAUSED)):
        return f"the status is wrong about the pause: {status}"
    entry = cluster_entry(resource, member)
    match state.expectation(member, key, resource["metadata"]["uid"]):
        case Expectation.WRITE if "rollout" not in resource["spec"]:
            return _compare_wanted(member, resource, obj, entry)
        case Expectation.DELETE | Expectation.RELEASE if ours or entry:
            return f"{'a copy' if ours else 'no copy'} is left, and the status is {entry}"


def _compare_wanted(member, resource, obj, entry):
    if obj is None:
        return f"the copy is missing, and the status is {entry}"
    refusal = model.off_limits(obj)
    if not (refusal or stamp_of(obj)) and model.annotation(resource, model.ADOPT) == "false":
        refusal = "AlreadyExists"
    if not refusal:
        value, wanted = model.value_of(obj["kind"], obj), model.wanted_value(resource, member)
        if not is_ours(obj) or stamp_of(obj)["uid"] != resource["metadata"]["uid"]:
            return f"the object is not this resource's, and the status is {entry}"
        if value != wanted or "deletionTimestamp" in obj["metadata"]:
            return f"the copy has {value} and not {wanted}, or is going; the status is {entry}"
    if not entry or entry.get("status") != refusal:
        return f"the status is {entry}, and should be {refusal or 'fine'}"
