import msgspec
import pytest

from federation.plan.copy.readiness import failure_counts_from, health_of


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": value} for name, value in statuses.items()]}


SEEN = {"observedGeneration": 2}
TWO = SEEN | dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
STUCK = {"conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]}
PARTITION = {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}
NODES = (
    "desiredNumberScheduled",
    "currentNumberScheduled",
    "updatedNumberScheduled",
    "numberReady",
)
STALE = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
OLD_PODS = SEEN | dict.fromkeys((*NODES, "numberAvailable"), 3) | {"updatedNumberScheduled": 0}
CRASHING = [{"state": {"running": {}}}, {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
CRD = "apiextensions.k8s.io/v1 CustomResourceDefinition"


def dated(**generations):
    entries = [
        {"type": name, "status": "True", "observedGeneration": generation}
        for name, generation in generations.items()
    ]
    return {"conditions": entries}


def not_established(reason):
    return {"conditions": [{"type": "Established", "status": "False", "reason": reason}]}


def raw(*parts):
    return [msgspec.Raw(msgspec.json.encode(part)) for part in parts]


@pytest.mark.parametrize(
    ("kind", "spec", "status", "expected"),
    [
        ("apps/v1 Deployment", {"replicas": 2}, TWO, "Ready"),
        ("apps/v1 Deployment", {"replicas": 2}, TWO | {"observedGeneration": 1}, "Progressing"),
        ("apps/v1 Deployment", {"replicas": 2}, TWO | {"replicas": 3}, "Progressing"),
        ("apps/v1 Deployment", {"replicas": 2}, TWO | {"updatedReplicas": 1}, "Progressing"),
        ("apps/v1 Deployment", {"replicas": 0}, {}, "Progressing"),
        ("apps/v1 Deployment", {"replicas": 0}, SEEN, "Ready"),
        ("apps/v1 Deployment", {}, SEEN | STUCK, "Failed"),
        ("apps/v1 Deployment", {}, {"observedGeneration": 1} | STUCK, "Progressing"),
        (
            "apps/v1 ReplicaSet",
            {"replicas": 2},
            TWO | conditions(ReplicaFailure="True"),
            "Progressing",
        ),
        ("apps/v1 StatefulSet", {"replicas": 2}, TWO | {"updatedReplicas": 1}, "Progressing"),
        ("apps/v1 StatefulSet", PARTITION, TWO | {"updatedReplicas": 1}, "Ready"),
        ("apps/v1 DaemonSet", {}, SEEN | dict.fromkeys(NODES, 3), "Progressing"),
        ("apps/v1 DaemonSet", {}, SEEN | dict.fromkeys((*NODES, "numberAvailable"), 3), "Ready"),
        ("batch/v1 Job", {}, {"startTime": "now"}, "Ready"),
        ("batch/v1 Job", {}, {"startTime": "now"} | conditions(Failed="True"), "Failed"),
        ("batch/v1 Job", {}, {"startTime": "now"} | conditions(FailureTarget="True"), "Failed"),
        ("batch/v1 Job", {}, conditions(Complete="True"), "Ready"),
        ("batch/v1 Job", {"suspend": True}, conditions(Suspended="True"), "Ready"),
        ("batch/v1 Job", {"suspend": True}, {}, "Progressing"),
        ("batch/v1 Job", {"suspend": False}, conditions(Suspended="True"), "Progressing"),
        ("apps/v1 Deployment", {"replicas": 2}, TWO | conditions(Available="False"), "Progressing"),
        ("apps/v1 DaemonSet", {}, OLD_PODS, "Progressing"),
        ("apps/v1 DaemonSet", ON_DELETE, OLD_PODS, "Ready"),
        ("apps/v1 DaemonSet", ON_DELETE, OLD_PODS | {"numberReady": 2}, "Progressing"),
        ("v1 ReplicationController", {"replicas": 2}, SEEN, "Progressing"),
        ("v1 Pod", {}, {"phase": "Running", "containerStatuses": CRASHING}, "Failed"),
        ("v1 Pod", {}, {"phase": "Pending", "initContainerStatuses": CRASHING}, "Failed"),
        ("v1 Pod", {}, {"phase": "Running", "containerStatuses": CRASHING[:1]}, "Progressing"),
        (CRD, {}, not_established("Installing"), "Progressing"),
        (CRD, {}, not_established("NotAccepted"), "Failed"),
        ("example.com/v1 Db", {}, dated(Programmed=1), "Progressing"),
        ("example.com/v1 Db", {}, dated(Programmed=2, Accepted=1), "Ready"),
        ("example.com/v1 Db", {}, dated(Programmed=2, Ready=1), "Progressing"),
        ("example.com/v1 Db", {}, dated(Programmed=2, Stalled=1), "Progressing"),
        ("v1 PersistentVolumeClaim", {}, {"phase": "Pending"}, "Progressing"),
        ("v1 Pod", {}, {"phase": "Succeeded"}, "Ready"),
        ("example.com/v1 Deployment", {}, {}, None),
        ("example.com/v1 Db", {}, conditions(Ready="Unknown"), "Progressing"),
        ("example.com/v1 Db", {}, conditions(Ready="True", Reconciling="True"), "Progressing"),
        ("example.com/v1 Db", {}, conditions(Ready="False", Stalled="True"), "Failed"),
        ("example.com/v1 Db", {}, STALE, "Progressing"),
        ("example.com/v1 Db", "text", {"conditions": "text"}, "Ready"),
    ],
)
def test_health(kind, spec, status, expected):
    assert health_of(*kind.split(), 2, *raw(spec, status)) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"lastUpdateTime": "1970-01-01T00:00:59Z"}, 660),
        ({"lastUpdateTime": "1970-01-01T00:01:00Z"}, 660),
        ({"lastUpdateTime": "1970-01-01T00:01:01Z"}, 0),
        ({"lastUpdateTime": "1970-01-01T00:00:59Z", "reason": "Other"}, 0),
        ({"lastUpdateTime": None}, 0),
    ],
)
def test_a_failure_from_before_our_write_gets_a_new_deadline(change, expected):
    parts = raw({"progressDeadlineSeconds": 600}, {"conditions": [STUCK["conditions"][0] | change]})
    assert failure_counts_from(*parts, "1970-01-01T00:01:00Z") == expected
