"""Small values for the table tests."""

import msgspec

from federation.api import markers
from federation.api.federated import Cause, read_federated
from federation.objects import CONFIG_MAPS, ResourceType
from federation.plan.copy.observed import Copy
from federation.plan.intents import Body, Remove, Write

US = "us"
CLAIMS = ResourceType("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
STATEFUL_SETS = ResourceType("apps", "v1", "statefulsets", "StatefulSet")
ORDERED, EDITED = Remove({}, Cause.RESOURCE_DELETED), Remove({}, Cause.RESOURCE_EDITED)


def stamp(federation=US, uid="owner", generation=2, hash="new"):
    return markers.Stamp(federation, uid, generation, hash)


def copy(key=("shop", "app"), uid="copy", **fields):
    """By default, one of ours that has the content of `write()`."""
    return Copy(key, uid, "1", **{"labelled": True, "stamp": stamp()} | fields)


def write(runs_once="", **fields):
    body = Body(CONFIG_MAPS, ("shop", "app"), {}, {}, b"{}", "new", runs_once=runs_once)
    return Write(body, stamp(), **fields)


def federated(spec=None, status=None, **metadata):
    metadata = {"name": "app", "namespace": "shop", "uid": "owner", "generation": 2} | metadata
    body = {"metadata": metadata, "spec": spec or {}, "status": status or {}}
    return read_federated(msgspec.json.encode(body))
