"""Whether a Namespace or CRD is empty, and whether a deletion is its doing."""

import pytest

from federation.objects import Metadata
from federation.plan.copy.contents import Content, Verdict, judge, went_with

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
        ([], Verdict()),
        ([ACCOUNT, ROOT_CA], Verdict()),
        ([ACCOUNT, LEAVING], Verdict(leaving=LEAVING)),
        ([POD, REPLICA_SET, LEAVING], Verdict(leaving=LEAVING)),
        ([POD], Verdict(leaving=POD)),
        ([REPLICA_SET], Verdict(leaving=REPLICA_SET)),
        ([ENDPOINTS], Verdict(leaving=ENDPOINTS)),
        ([LEAVING, POD, LOCAL], Verdict(stays=LOCAL)),
        ([POD, STAYING, LEAVING], Verdict(stays=STAYING)),
    ],
)
def test_a_container_is_empty_emptying_or_in_use(contents, verdict):
    assert judge(contents) == judge(contents[::-1]) == verdict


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
    assert judge([ROOT_CA, content]) == Verdict(stays=content)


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

    assert went_with(life(born, died), life(container_born, container_died)) is expected
