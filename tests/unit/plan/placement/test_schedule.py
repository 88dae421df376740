from federation.api.federated import Operation, Override, Schedule, Spec
from federation.plan.placement.schedule import as_scheduled


def test_a_schedule_replaces_only_the_replicas_override():
    own = [Operation("/spec/replicas", value=1), Operation("/spec/paused", value=True)]
    stored = Spec(overrides=[Override("a", cluster_overrides=own)])
    spec = as_scheduled(stored, Schedule({"a": 4, "b": 0}, ""), has_preference=True)
    assert [cluster.name for cluster in spec.placement.clusters] == ["a", "b"]
    assert [[op.value for op in o.cluster_overrides] for o in spec.overrides] == [[True, 4], [0]]
