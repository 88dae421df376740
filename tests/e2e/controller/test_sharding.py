"""Replicas that divide the namespaces among them."""

from federation.api.shards import ALL_SHARDS, SHARDS, ShardSet, shard_of
from tests.e2e.harness import SYSTEM, eventually, federated, labelled

SHARD = "federation.k8s.io/shard"
QUICK_LEASES = {"leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "500ms"}


def claims(fleet, replicas):
    """Waits until that many replicas claim every shard once. Returns their shares by holder."""

    def divided():
        shares = {
            lease["spec"]["holderIdentity"]: int(bits, 16)
            for lease in fleet.host.list("Lease", SYSTEM)
            if (bits := lease["metadata"].get("annotations", {}).get("federation.k8s.io/shards"))
            and lease["spec"].get("holderIdentity")
        }
        assert len(shares) == replicas and all(shares.values())
        assert sum(shares.values()) == ALL_SHARDS.bits
        return {holder: ShardSet(bits) for holder, bits in shares.items()}

    return eventually(divided)


def identity(controller):
    return controller.logs(event="started")[-1]["identity"]


def test_replicas_divide_the_work_and_one_budget(private_fleet):
    fleet = private_fleet(members=1)
    # No replica's part of the slip below is past this, but the whole is.
    budget = {"indirectRemovals": 23}
    fleet.configure(sharding="Enabled", leaderElect=QUICK_LEASES, deletionBudget=budget)
    replicas = [fleet.controller, fleet.new_controller().start(), fleet.new_controller().start()]
    before = claims(fleet, 3)
    namespaces = [fleet.new_namespace(clusters=["member1"]) for _ in range(24)]
    apps = [
        fleet.host.create(federated("ConfigMap", name, "app", selector={"region": "eu"}))
        for name in namespaces
    ]
    bystanders = [
        fleet.host.create(federated("Secret", name, "other", clusters=["member1"]))
        for name in namespaces
    ]
    for app in apps + bystanders:
        fleet.propagated(app)
    for replica in replicas:
        owned = sum(before[identity(replica)].owns(name) for name in namespaces)
        eventually(lambda r=replica: r.metric("federation_copies"), 3 * owned)

    for name in namespaces:
        labels = fleet.member1.get("ConfigMap", name, "app")["metadata"]["labels"]
        assert labels[SHARD] == str(shard_of(name))
    for share in before.values():
        seen = fleet.member1.list("ConfigMap", labelSelector=share.selector)
        assert {copy["metadata"]["namespace"] for copy in seen} == set(
            filter(share.owns, namespaces)
        )
    watches = fleet.member1.audit(from_start=True).requests(verb="watch", resource="configmaps")
    selectors = {watch.query["labelSelector"] for watch in watches}
    assert {share.selector for share in before.values()} <= selectors

    # A wrong label hides a copy from its owner, which must not lose it for that.
    shard = shard_of(namespaces[0])
    owner = next(share for share in before.values() if shard in share)
    foreign = next(other for other in range(SHARDS) if other not in owner)
    copy = fleet.member1.patch("ConfigMap", namespaces[0], "app", labelled(SHARD, str(foreign)))
    eventually(lambda: fleet.member1.get(copy)["metadata"]["labels"][SHARD], str(shard))
    assert fleet.member1.get(copy)["metadata"]["uid"] == copy["metadata"]["uid"]
    fleet.propagated(apps[0])

    at_rest = fleet.member1.audit()
    replicas.pop().kill()
    after = claims(fleet, 2)
    assert all(before[holder].bits & ~share.bits == 0 for holder, share in after.items())
    eventually(lambda: sum(r.metric("federation_copies", state="OK") for r in replicas), 72)
    assert at_rest.writes() == []

    member = ("KubeFedCluster", SYSTEM, "member1")
    fleet.host.patch(*member, {"metadata": {"labels": {"region": "typo"}}})
    eventually(lambda: sum(r.metric("federation_held_removals") for r in replicas), 24)
    eventually(lambda: fleet.host.get(*member)["status"]["heldRemovals"]["count"], 24)
    token = fleet.host.get(*member)["status"]["heldRemovals"]["token"]
    approval = {"federation.k8s.io/approve-removals": token}
    fleet.host.patch(*member, {"metadata": {"annotations": approval}})
    eventually(lambda: [n for n in namespaces if fleet.member1.get("ConfigMap", n, "app")], [])
    eventually(lambda: fleet.host.get(*member)["status"].get("heldRemovals"), None)

    fleet.host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": {"sharding": "Disabled"}})
    eventually(lambda: sorted(r.metric("federation_copies") for r in replicas), [0, 48])
    eventually(lambda: fleet.member1.list("Namespace", labelSelector=SHARD), [])


def test_a_mislabelled_copy_is_still_judged_by_the_budget(fleet):
    fleet.configure(
        sharding="Enabled", leaderElect=QUICK_LEASES, deletionBudget={"indirectRemovals": 0}
    )
    other = fleet.new_controller().start()
    try:
        shares = claims(fleet, 2)
        name = fleet.new_namespace(clusters=["member1"])
        app = fleet.host.create(federated("ConfigMap", name, "app", selector={"region": "eu"}))
        fleet.propagated(app)
        owner = next(share for share in shares.values() if shard_of(name) in share)
        foreign = next(shard for shard in range(SHARDS) if shard not in owner)
        member = ("KubeFedCluster", SYSTEM, "member1")
        fleet.host.patch(*member, {"metadata": {"labels": {"region": "typo"}}})
        fleet.cluster_status(app, "member1", "RemovalHeld")
        eventually(lambda: fleet.host.get(*member)["status"]["heldRemovals"]["count"], 1)
        fleet.member1.patch("ConfigMap", name, "app", labelled(SHARD, str(foreign)))

        def approved_and_gone():
            if held := fleet.host.get(*member)["status"].get("heldRemovals"):
                approval = {"federation.k8s.io/approve-removals": held["token"]}
                fleet.host.patch(*member, {"metadata": {"annotations": approval}})
            copy = fleet.member1.get("ConfigMap", name, "app")
            assert copy is None, (held, fleet.host.get(app)["status"]["clusters"])
            return True

        eventually(approved_and_gone)
    finally:
        other.stop()
