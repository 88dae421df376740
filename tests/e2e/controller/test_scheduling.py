"""ReplicaSchedulingPreference on real clusters."""

import json

from tests.e2e.harness import annotated, consistently, eventually, federated, refuse, webhook
from tests.e2e.harness.workloads import deployment, report

MEMBERS = {"member1": {"weight": 1}, "member2": {"weight": 1}}


def preference(namespace, total, **spec):
    return {
        "apiVersion": "scheduling.kubefed.io/v1alpha1",
        "kind": "ReplicaSchedulingPreference",
        "metadata": {"name": "web", "namespace": namespace},
        "spec": {"targetKind": "FederatedDeployment", "totalReplicas": total, **spec},
    }


def replicas(clusters, namespace):
    copies = [cluster.get("Deployment", namespace, "web") for cluster in clusters]
    return [copy and copy["spec"]["replicas"] for copy in copies]


def test_replicas_follow_the_preference_and_the_spec_is_left_alone(fleet, namespace):
    everywhere = [fleet.host, *fleet.members]
    weights = {"member1": {"weight": 3}, "member2": {"weight": 1}}
    rsp = fleet.host.create(preference(namespace, 11, clusters=weights))
    overrides = {"member1": [{"op": "add", "path": "/spec/minReadySeconds", "value": 7}]}
    selector = {"matchExpressions": [{"key": "region", "operator": "Exists"}]}
    web = federated(
        "Deployment", namespace, "web", deployment("web:1"), overrides=overrides, selector=selector
    )
    web = fleet.host.create(web)
    eventually(lambda: replicas(everywhere, namespace), [0, 9, 2])
    assert fleet.member1.get("Deployment", namespace, "web")["spec"]["minReadySeconds"] == 7

    for member in fleet.members:
        report(member, namespace)
    change = {"clusters": MEMBERS, "totalReplicas": 12, "intersectWithClusterSelector": True}
    fleet.host.patch(rsp, {"spec": change})
    eventually(lambda: replicas(everywhere, namespace), [None, 9, 3])
    fleet.host.patch(rsp, {"spec": {"rebalance": True}})
    eventually(lambda: replicas(everywhere, namespace), [None, 6, 6])

    fleet.host.delete(rsp)
    fleet.controller.restart()
    consistently(lambda: replicas(everywhere, namespace), [None, 6, 6], seconds=1)
    assert fleet.propagated(web)["metadata"]["generation"] == 1

    # The template's count rules again once it is edited, also if it is then set back.
    for count in 4, 1:
        fleet.propagated(
            fleet.host.patch(web, {"spec": {"template": {"spec": {"replicas": count}}}})
        )
        assert replicas(everywhere, namespace) == [None, count, count]


def halved(fleet, namespace):
    rsp = fleet.host.create(preference(namespace, 10, clusters=MEMBERS, rebalance=True))
    web = fleet.host.create(federated("Deployment", namespace, "web", deployment("web:1")))
    eventually(lambda: replicas(fleet.members, namespace), [5, 5])
    for member in fleet.members:
        report(member, namespace)
    return rsp, web


def test_misspelt_members_stop_nothing(fleet, namespace):
    halved(fleet, namespace)
    typo = json.dumps(preference(namespace, 10, clusters={"membr1": {"weight": 1}}))
    refused = fleet.cli("apply", "-f", "-", input=typo, check=False)
    assert refused.returncode == 1 and "no member is called membr1" in refused.stderr

    names = {"member1": None, "member2": None, "membr1": {"weight": 1}}
    fleet.host.patch("ReplicaSchedulingPreference", namespace, "web", {"spec": {"clusters": names}})
    consistently(lambda: replicas(fleet.members, namespace), [5, 5])


def test_the_total_holds_while_a_member_is_paused(fleet, namespace):
    rsp, web = halved(fleet, namespace)
    fleet.patch_member("member2", annotated("federation.k8s.io/paused", "true"))
    eventually(lambda: fleet.controller.metric("federation_paused") > 0)
    fleet.host.patch(rsp, {"spec": {"totalReplicas": 12, "clusters": {"member2": {"weight": 5}}}})
    eventually(lambda: replicas(fleet.members, namespace), [7, 5])

    only_member1 = {"placement": {"clusterSelector": {"matchLabels": {"region": "eu"}}}}
    fleet.host.patch(web, {"spec": only_member1})
    fleet.host.patch(rsp, {"spec": {"totalReplicas": 13, "intersectWithClusterSelector": True}})
    eventually(lambda: replicas(fleet.members, namespace), [8, 5])

    fleet.host.patch(rsp, {"spec": {"totalReplicas": 12, "intersectWithClusterSelector": False}})
    fleet.patch_member("member2", annotated("federation.k8s.io/paused", None))
    eventually(lambda: replicas(fleet.members, namespace), [2, 10])


def test_the_total_holds_while_a_member_refuses_writes(fleet, namespace):
    rsp, web = halved(fleet, namespace)
    change = {"totalReplicas": 12, "clusters": {"member2": {"weight": 5}}}
    with webhook(fleet.member2, namespace, lambda _: refuse(403), ["deployments"], ["UPDATE"]):
        audit = fleet.member1.audit()
        fleet.host.patch(rsp, {"spec": change})
        eventually(lambda: replicas(fleet.members, namespace), [7, 5])
        fleet.cluster_status(web, "member2", "UpdateFailed")
        assert len(audit.writes(namespace=namespace)) == 1
    eventually(lambda: replicas(fleet.members, namespace)[1], 10)
    report(fleet.member2, namespace)
    eventually(lambda: replicas(fleet.members, namespace), [2, 10])


def test_replicas_that_cannot_be_placed_move(fleet, namespace):
    fleet.host.create(preference(namespace, 6, clusters=MEMBERS, rebalance=True))
    fleet.host.create(federated("Deployment", namespace, "web", deployment("web:1")))
    eventually(lambda: replicas(fleet.members, namespace), [3, 3])
    eventually(lambda: fleet.member2.get("ServiceAccount", namespace, "default"))
    stranded = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    template = deployment("web:1")["spec"]["template"]
    for name in "ab":
        metadata = template["metadata"] | {"name": name, "namespace": namespace}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        fleet.member2.update_status(fleet.member2.create(pod), {"conditions": [stranded]})
    report(fleet.member2, namespace, ready=1)

    eventually(lambda: replicas(fleet.members, namespace), [5, 3])


def test_replicas_leave_a_lost_member_after_its_grace_but_not_when_all_are_lost(fleet):
    namespace = fleet.new_namespace(clusters=list(MEMBERS))
    rsp = fleet.host.create(preference(namespace, 6))
    web = fleet.host.create(federated("Deployment", namespace, "web", deployment("web:1")))
    eventually(lambda: replicas(fleet.members, namespace), [3, 3])
    uid = fleet.member2.get("Deployment", namespace, "web")["metadata"]["uid"]

    def schedule():
        return fleet.host.get(web)["status"]["schedule"]["replicas"]

    def set_reachable(name, reachable):
        fleet.join(name, token=None if reachable else "revoked")
        fleet.wait_ready(name, reachable)

    set_reachable("member2", False)
    fleet.host.patch(rsp, {"spec": {"rebalance": True, "clusters": {"*": {"weight": 1}}}})
    fleet.host.patch(rsp, {"spec": {"clusters": {"member1": {"weight": 5}}}})
    consistently(schedule, {"member1": 3, "member2": 3}, seconds=1)
    set_reachable("member1", False)
    fleet.configure(controllerDuration={"unavailableDelay": "500ms"})
    consistently(schedule, {"member1": 3, "member2": 3}, seconds=1.5)

    set_reachable("member1", True)
    eventually(schedule, {"member1": 6, "member2": 0})
    set_reachable("member2", True)
    fleet.propagated(web)
    eventually(lambda: sum(replicas(fleet.members, namespace)), 6)
    assert fleet.member2.get("Deployment", namespace, "web")["metadata"]["uid"] == uid
    fleet.host.delete("Namespace", namespace)
