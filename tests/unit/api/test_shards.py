from hypothesis import given, settings
from hypothesis import strategies as st

from federation.api.cluster import ClusterStatus, HeldRemovals
from federation.api.shards import ALL_SHARDS, ShardSet, shard_of, shards_for
from federation.plan.copy.observed import Copy, release_patch
from federation.plan.holds import UNJUDGED, publish


def test_the_shard_of_a_namespace_never_changes():
    # The CRC-32 check value of these digits is 0xCBF43926.
    assert [shard_of(name) for name in ("", "123456789")] == [0, 0x26]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sets(st.text("abcdef", min_size=1, max_size=6), min_size=2, max_size=6))
def test_shares_partition_the_shards_and_a_leaver_moves_only_its_own(replicas):
    shares = {name: shards_for(name, replicas) for name in replicas}
    assert sum(share.bits for share in shares.values()) == ALL_SHARDS.bits

    staying = replicas - {min(replicas)}
    for name in staying:
        assert shares[name].bits & ~shards_for(name, staying).bits == 0


def test_each_replica_publishes_its_own_part_of_a_hold():
    status = publish(ClusterStatus(), HeldRemovals(2, "b"), ShardSet(0b0110))
    status = publish(status, HeldRemovals(3, "a"), ShardSet(0b1001))
    assert status.held_removals == HeldRemovals(5, "a,b")
    assert publish(status, UNJUDGED, ShardSet(0b0110)) == status
    assert publish(status, None, ShardSet(0b0011)).held_removals is None
    assert publish(status, None, ShardSet(0b0110)).held_removals == HeldRemovals(3, "a")


def test_a_release_takes_the_shard_label_off():
    patch = release_patch(Copy(("shop", "web"), "uid", "7"))
    assert patch["metadata"]["labels"]["federation.k8s.io/shard"] is None
