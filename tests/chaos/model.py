"""What the design asks for, given what users did. It shares no code with the controller."""

import json
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum

from tests.chaos.testbed import IDENTITY

MANAGED = "federation.k8s.io/managed"
STAMP = "federation.k8s.io/stamp"
ORPHAN = "kubefed.io/orphan"
PROTECTED = "federation.k8s.io/protected"
PAUSED = "federation.k8s.io/paused"
ADOPT = "federation.k8s.io/adopt"
APPROVE = "federation.k8s.io/approve-removals"
PREFIX = "chaos-"
"""The prefix of every namespace that the oracle checks."""
NAMESPACES = [f"{PREFIX}{name}" for name in ("0", "1", "2", "staged")]
CANARY = "s3cr3tcanary"
"""Starts every Secret value. Its length is a multiple of 3, so its base64 is a prefix too."""

KINDS = {
    "configmaps": "ConfigMap",
    "secrets": "Secret",
    "deployments": "Deployment",
    "namespaces": "Namespace",
}
VALUE_PATHS = {
    "ConfigMap": "/data/v",
    "Secret": "/data/v",
    "Deployment": "/spec/template/metadata/labels/v",
    "Namespace": "/metadata/labels/v",
}
NOWHERE = "/no/such/field"


def stored(kind, text):
    return b64encode(f"{CANARY}{text}".encode()).decode() if kind == "Secret" else text


def template(kind, text):
    """The least valid body of this kind that holds the value."""
    value = {"v": stored(kind, text)}
    if kind == "Namespace":
        return {"metadata": {"labels": value}}
    if kind != "Deployment":
        return {"data": value}
    pod = {
        "metadata": {"labels": {"app": "web"} | value},
        "spec": {"containers": [{"name": "web", "image": "web"}]},
    }
    return {"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod}}


def value_of(kind, body):
    for step in VALUE_PATHS[kind].split("/")[1:]:
        body = (body or {}).get(step)
    return body


def key_of(obj):
    """Kind, namespace and name: the same for a federated resource and for its copies."""
    metadata = obj["metadata"]
    namespace = metadata.get("namespace", metadata["name"])
    return obj["kind"].removeprefix("Federated"), namespace, metadata["name"]


def annotation(obj, name):
    return obj["metadata"].get("annotations", {}).get(name)


def stamp_of(obj):
    return json.loads(annotation(obj, STAMP) or "null")


def off_limits(obj):
    """The status that says why this object must never be written, if it must not."""
    labels, stamp = obj["metadata"].get("labels", {}), stamp_of(obj)
    if "false" in (labels.get(MANAGED), labels.get("kubefed.io/managed")):
        return "ManagedLabelFalse"
    return "ManagedByOtherFederation" if stamp and stamp["federation"] != IDENTITY else None


def is_ours(obj):
    labelled = obj["metadata"].get("labels", {}).get(MANAGED) == "true"
    return labelled and bool(stamp_of(obj)) and not off_limits(obj)


def places(resource, member, labels):
    placement = resource["spec"]["placement"]
    if "clusters" in placement:
        return {"name": member} in placement["clusters"]
    return placement["clusterSelector"].get("matchLabels", {}).items() <= labels.items()


def wanted_value(resource, member):
    """None if the member's override cannot be applied."""
    spec = resource["spec"]
    for override in spec.get("overrides", []):
        if override["clusterName"] == member:
            (operation,) = override["clusterOverrides"]
            return None if operation["path"] == NOWHERE else operation["value"]
    return value_of(key_of(resource)[0], spec["template"])


class Expectation(Enum):
    """What the controller should do with one resource's copy in one member."""

    WRITE = "write"
    LEAVE = "leave as it is"
    DELETE = "delete"
    RELEASE = "release"
    DELETE_OR_RELEASE = "delete or release"


@dataclass(frozen=True)
class HostState:
    since: float = 0
    until: float = float("inf")
    """A state lasts until the next edit was answered, so consecutive states overlap."""
    members: dict = field(default_factory=dict)
    """The labels of each joined member."""
    resources: dict = field(default_factory=dict)
    """The federated resources that nobody has deleted, by key."""
    deleted: dict = field(default_factory=dict)
    """For the uid of each deleted resource, the Expectation for its copies."""

    def namespace_of(self, key):
        return self.resources.get(("Namespace", key[1], key[1]))

    def expectation(self, member, key, uid):
        if member not in self.members:
            return Expectation.LEAVE
        if uid in self.deleted:
            return self.deleted[uid]
        resource, namespace = self.resources.get(key), self.namespace_of(key)
        if not (resource and namespace and resource["metadata"]["uid"] == uid):
            return Expectation.LEAVE
        if annotation(resource, PAUSED):
            return Expectation.LEAVE
        if all(places(obj, member, self.members[member]) for obj in (resource, namespace)):
            return Expectation.WRITE if wanted_value(resource, member) else Expectation.LEAVE
        if annotation(resource, ORPHAN):
            return Expectation.RELEASE
        return Expectation.LEAVE if annotation(resource, PROTECTED) else Expectation.DELETE


class Timeline:
    """Every state of the host since all was last seen to be in step."""

    def __init__(self):
        self.states = [HostState()]

    @property
    def now(self):
        return self.states[-1]

    @contextmanager
    def edit(self):
        """Yields a HostState to change along with the host. It is dropped if the host refuses."""
        old = self.now
        new = HostState(time.time(), old.until, {**old.members}, {**old.resources}, {**old.deleted})
        yield new
        self.states[-1:] = replace(old, until=time.time()), new

    def between(self, start, end):
        return [state for state in self.states if state.since <= end and state.until >= start]

    def start_afresh(self):
        self.states = [self.now]
