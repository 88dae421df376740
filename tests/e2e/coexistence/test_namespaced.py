"""A control plane that manages only its own namespace."""

from tests.e2e.harness import SYSTEM, eventually, federated


def test_a_namespaced_control_plane_needs_and_touches_nothing_else(private_fleet):
    fleet = private_fleet(members=1, bare=True, controllers=())
    host, member = fleet.host, fleet.member1
    fleet.cli("install", "--scope=Namespaced")
    fleet.cli("join", "member1", "--cluster-context", member.context, "--token-ttl=24h")
    audits = host.audit(), member.audit()
    fleet.controller.start()

    elsewhere = host.create(federated("ConfigMap", "default", "app", selector={}))
    overrides = [{"clusterName": "member1", "merge": {"data": {"k": "merged"}}}]
    app = federated("ConfigMap", SYSTEM, "app", selector={}, overrides=overrides)
    fleet.propagated(host.create(app))
    copy = "ConfigMap", SYSTEM, "app"
    eventually(lambda: member.get(*copy)["data"], {"k": "merged"})
    member.delete(*copy)
    eventually(lambda: member.get(*copy))

    # A FederatedNamespace is optional, but limits placement where there is one.
    limit = host.create(federated("Namespace", SYSTEM, SYSTEM, clusters=[]))
    eventually(lambda: member.get(*copy), None)
    host.delete(limit, wait=True)
    eventually(lambda: member.get(*copy))
    host.delete(app, wait=True)
    assert member.get(*copy) is None

    assert host.get(elsewhere) == elsewhere
    for audit in audits:
        lists = audit.requests(verb="list") + audit.requests(verb="watch")
        assert {request.namespace for request in lists + audit.writes()} == {SYSTEM}
