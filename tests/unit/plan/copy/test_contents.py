"""Whether a Namespace or CRD is empty, and whether a deletion is its doing."""

import pytest

from federation.objects import Metadata
from federation.plan.copy.contents import Content, Remaining, remaining_in, was_deleted_with

OURS = {"managed": True, "stamped": True}
ACCOUNT = Content("serviceaccounts", "default")
ROOT_CA = Content("configmaps", "kube-root-ca.crt")
LOCAL = Content("secrets", "local")
LEAVING = Content("deployments.apps", "web", going=True, **OURS)
STAYING = Content("configmaps", "kept", **OURS)
POD = Content("pods", "web-1", dependant=True)
# A Deployment hands its annotations, and so its stamp, to its ReplicaSets.
REPLICA_SET = Content("replicasets.apps", "web-1", stamped=True, dependant=True)
ENDPOINTS = Content("endpoints", "web", managed=True)


@pytest.mark.parametrize(
    ("contents", "verdict"),
    [
        ([], Remaining()),
        ([ACCOUNT, ROOT_CA], Remaining()),
        ([ACCOUNT, LEAVING], Remaining(leaving=LEAVING)),
        ([POD, REPLICA_SET, LEAVING], Remaining(leaving=LEAVING)),
        ([POD], Remaining(leaving=POD)),
        ([REPLICA_SET], Remaining(leaving=REPLICA_SET)),
        ([ENDPOINTS], Remaining(leaving=ENDPOINTS)),
        ([LEAVING, POD, LOCAL], Remaining(stays=LOCAL)),
        ([POD, STAYING, LEAVING], Remaining(stays=STAYING)),
    ],
)
def test_a_container_is_empty_emptying_or_in_use(contents, verdict):
    assert remaining_in(contents) == remaining_in(contents[::-1]) == verdict


@pytest.mark.parametrize(
    "content",
    [
        Content("serviceaccounts", "other"),
        Content("secrets", "default"),
        Content("serviceaccounts.example.com", "default"),
        Content("serviceaccounts", "default", **OURS),
        Content("endpoints", "by-hand"),
        Content("endpoints", "a-copy", **OURS),
        Content("secrets", "only-labelled", managed=True),
        Content("secrets", "an-owned-copy", dependant=True, **OURS),
    ],
    ids=lambda content: f"{content.type}/{content.name}",
)
def test_lookalikes_keep_the_container(content):
    assert remaining_in([ROOT_CA, content]) == Remaining(stays=content)


@pytest.mark.parametrize(
    ("born", "died", "container_born", "container_died", "expected"),
    [
        (2, 3, 1, None, False),
        (1, 1, 1, None, False),
        (2, 3, 1, 3, True),
        (1, 2, 3, None, True),
        (1, 2, 2, None, True),
        (1, 3, 2, None, False),  # It outlived an earlier container, and was then deleted by hand.
    ],
)
def test_a_deletion_is_the_containers(born, died, container_born, container_died, expected):
    def life(*seconds):
        created, deleted = (second and f"2025-01-01T00:00:0{second}Z" for second in seconds)
        return Metadata(creation_timestamp=created, deletion_timestamp=deleted)

    assert was_deleted_with(life(born, died), life(container_born, container_died)) is expected
