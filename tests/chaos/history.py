"""Checks in the audit logs that each of the controller's requests was allowed."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from urllib.parse import unquote

from tests.chaos import model
from tests.chaos.model import Expectation, is_ours, stamp_of
from tests.chaos.testbed import clock
from tests.e2e.harness import CONTROLLER

_CREATE_ONLY = "1"
_START_OF_EVENT = b'{"kind":"Event","apiVersion":"audit'


@dataclass
class Record:
    """One request that a server carried out."""

    cluster: str
    event: dict

    def __post_init__(self):
        event = self.event
        target = event.get("objectRef", {})
        self.verb, self.resource = event["verb"], target.get("resource")
        self.namespace = target.get("namespace", "")
        self.sent_body = event.get("requestObject") or {}
        self.patches_values = isinstance(self.sent_body, list) and self.resource in model.KINDS
        if self.patches_values:
            self.sent_body = _as_merge_patch(self.sent_body)
        self.answer = event.get("responseObject") or {}
        self.name = target.get("name") or self.answer.get("metadata", {}).get("name", "")
        if self.resource == "namespaces":
            self.namespace = self.name
        self.key = model.KINDS.get(self.resource), self.namespace, self.name
        self.received, self.answered = (
            datetime.fromisoformat(event[name]).timestamp()
            for name in ("requestReceivedTimestamp", "stageTimestamp")
        )
        agent = event.get("userAgent", "")
        self.by_controller = agent.startswith(CONTROLLER)
        notes = dict(word.split("/", 1) for word in agent.split() if "/" in word)
        self.pid, self.sent = notes.get("pid"), float(notes.get("sent", self.received))

    @property
    def is_write(self):
        return self.verb not in ("list", "watch")

    @property
    def is_about_a_copy(self):
        return bool(self.key[0]) and self.namespace.startswith(model.PREFIX)

    def __str__(self):
        what = f"{self.verb} {self.resource} {self.namespace}/{self.name} in {self.cluster}"
        who = f"pid/{self.pid}" if self.by_controller else "user"
        return f"{clock(self.received)} {who} {what} (audit id {self.event['auditID'][:8]})"


def _as_merge_patch(operations):
    merged = {}
    for operation in operations:
        if operation["op"] == "add":
            *parents, name = operation["path"].split("/")[1:]
            reduce(lambda at, step: at.setdefault(step, {}), parents, merged)[name] = operation[
                "value"
            ]
    return merged


class AuditLog:
    def __init__(self, cluster):
        self._cluster = cluster
        self._offset = 0

    def read_new(self):
        with self._cluster.plane.audit_log.open("rb") as log:
            log.seek(self._offset)
            lines = [line for line in log if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        return read_records(self._cluster.name, lines)


def read_records(cluster, lines):
    # A server that was killed may have left half a line in front of its next one.
    events = (json.loads(line[line.rfind(_START_OF_EVENT) :]) for line in lines)
    succeeded = (e for e in events if e.get("responseStatus", {}).get("code", 500) < 300)
    return [Record(cluster, event) for event in succeeded]


class History:
    """Every version of every object in one member, and who made it."""

    def __init__(self, testbed, timeline, member):
        self._testbed = testbed
        self._timeline = timeline
        self._member = member
        self._versions = defaultdict(dict)
        """By uid, then by resourceVersion: the record that made it."""
        self._deleted = set()

    def judge(self, records):
        """Yields what was not allowed."""
        about_copies = [r for r in records if r.is_write and r.is_about_a_copy]
        for record in about_copies:
            metadata = record.answer.get("metadata", {})
            if "uid" in metadata:
                self._versions[metadata["uid"]].setdefault(int(metadata["resourceVersion"]), record)
            if record.verb == "delete":
                self._deleted.add(metadata.get("uid") or record.answer["details"]["uid"])
        for record in about_copies:
            if record.by_controller and (problem := self._judge_write(record)):
                yield f"{record}: {problem}"
        for record in records:
            if record.by_controller and _looks_at_everything(record):
                yield f"{record}: has no label selector"

    def vanished(self, present):
        """Yields the objects whose uid is not in `present`, though nobody deleted them by name."""
        for uid in self._versions.keys() - present:
            versions = self._versions.pop(uid)
            last = versions[max(versions)]
            if uid not in self._deleted and not (
                is_ours(last.answer) and self._may_delete(last, last.answer, 0, float("inf"))
            ):
                yield f"{last.key} is gone from {self._member}; it was last seen at {last}"
            self._deleted.discard(uid)

    def _judge_write(self, record):
        resources = [
            s.resources.get(record.key) for s in self._timeline.between(0, record.answered)
        ]
        if resources and all(r and model.annotation(r, model.PAUSED) for r in resources):
            return "wrote for a resource that is paused"
        body = record.sent_body
        required = body.get("preconditions" if record.verb == "delete" else "metadata", {})
        uid, version = required.get("uid"), required.get("resourceVersion")
        if version == _CREATE_ONLY:
            return self._judge_create(record)
        if not (uid and version):
            return "has no uid and resourceVersion preconditions"
        if not (previous := self._versions[uid].get(int(version))):
            self._count("writes on a version that a killed server did not log")
            crashed = self._member in self._testbed.crashed
            return None if crashed else f"follows version {version}, which is not in the log"
        if reason := model.off_limits(previous.answer):
            return f"wrote to an object that is {reason}"
        if record.verb == "delete":
            return self._judge_delete(record, previous)
        if is_ours(previous.answer) and not stamp_of(record.answer):
            return self._judge_release(record, previous)
        if not stamp_of(previous.answer):
            return self._judge_adoption(record)
        return self._judge_update(record, previous)

    def _judge_create(self, record):
        self._count("creates")
        return self._judge_selection(record)

    def _judge_update(self, record, previous):
        self._count("updates")
        self._count("updates by patch", record.patches_values)
        before, after = stamp_of(previous.answer), stamp_of(record.answer)
        if before["uid"] == after["uid"] and before["generation"] > after["generation"]:
            return f"went back from generation {before['generation']} to {after['generation']}"
        # Taking over fields comes before the apply, and leaves the stamp's owner as it was.
        applied = "kind" in record.sent_body or record.patches_values
        return self._judge_selection(record) if applied else None

    def _judge_adoption(self, record):
        self._count("adoptions", bool(stamp_of(record.answer)))
        for state in self._timeline.between(0, record.answered):
            resource = state.resources.get(record.key)
            if resource and model.annotation(resource, model.ADOPT) != "false":
                uid = resource["metadata"]["uid"]
                if state.expectation(self._member, record.key, uid) is Expectation.WRITE:
                    return None
        return "wrote to an unmanaged object that no resource could adopt"

    def _judge_selection(self, record):
        """The resource, its namespace and the member have a cache each, and any may be behind."""
        states = self._timeline.between(0, record.answered)
        member, uid = self._member, stamp_of(record.answer)["uid"]
        resources = [r for s in states if (r := s.resources.get(record.key))]
        namespaces = [n for s in states if (n := s.namespace_of(record.key))]
        for labels in (s.members[member] for s in states if member in s.members):
            if any(model.places(n, member, labels) for n in namespaces) and any(
                r["metadata"]["uid"] == uid and model.places(r, member, labels) for r in resources
            ):
                return None
        return "wrote a copy to a member that was not selected"

    def _judge_delete(self, record, previous):
        self._count("deletes")
        if not is_ours(previous.answer):
            return "deleted an object that is not ours"
        if record.key[0] == "Namespace":
            self._count("namespace deletes")
            if self._member == "host":
                return "deleted a namespace of the host"
        if not self._may_delete(
            record, previous.answer, self._last_ours(previous), record.answered
        ):
            return "deleted a copy that has not been unwanted since it was last written"

    def _judge_release(self, record, previous):
        self._count("releases")
        expectations = self._expectations(record, previous.answer, 0, record.answered)
        if expectations & {Expectation.RELEASE, Expectation.DELETE_OR_RELEASE}:
            return None
        if Expectation.DELETE not in expectations:
            return "released a copy that was wanted"
        unjoined = any(self._member not in state.members for state in self._timeline.states)
        if record.key[0] == "Namespace" or unjoined:
            return None
        # No controller can wait for a write that lands after its connection has broken.
        unanswered = self._testbed.proxies[self._member].unanswered
        versions = self._versions[previous.answer["metadata"]["uid"]].values()
        for write in versions:
            late = Expectation.DELETE in self._expectations(
                write, previous.answer, 0, write.answered
            )
            if late and write.event["auditID"] in unanswered:
                self._count("releases of a copy that landed after its resource was deleted")
                return None
        return "released a copy that was to be deleted, so it has leaked"

    def _last_ours(self, previous):
        """When the controller last wrote this object, up to that version."""
        versions = self._versions[previous.answer["metadata"]["uid"]].values()
        earlier = (r for r in versions if r.by_controller and r.received <= previous.received)
        return max((record.sent for record in earlier), default=0)

    def _may_delete(self, record, copy, start, end):
        return self._expectations(record, copy, start, end) & {
            Expectation.DELETE,
            Expectation.DELETE_OR_RELEASE,
        }

    def _expectations(self, record, copy, start, end):
        states = self._timeline.between(start, end)
        return {
            state.expectation(self._member, record.key, stamp_of(copy)["uid"]) for state in states
        }

    def _count(self, what, count=1):
        self._testbed.counts[what] += count


def _looks_at_everything(record):
    """A list within one namespace is allowed: it checks emptiness, or reads the host's state."""
    if record.is_write or not record.key[0] or record.namespace:
        return False
    uri = unquote(record.event["requestURI"])
    return f"labelSelector={model.MANAGED}=true" not in uri
