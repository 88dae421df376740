"""`federation run` as a process: starting, handing over, and keeping out of KubeFed's way."""

import json

import pytest

from tests.e2e.harness import SYSTEM, consistently, dead_endpoint, eventually, federated, unique

BRIEF = {"leaseDuration": "3s", "renewDeadline": "2s", "retryPeriod": "500ms"}
# Longer than any wait, so that a handover cannot be put down to the Lease running out.
LONG = {"leaseDuration": "10m", "renewDeadline": "9m", "retryPeriod": "4m"}
LEASE = "Lease", SYSTEM, "federation-controller"
KUBEFED_LEADER = "control-plane.alpha.kubernetes.io/leader"
QUIET = "--metrics-addr=0", "--healthz-addr=0"


def leading(controller):
    return controller.metric("leader_election_master_status") == 1


def elect_with(fleet, timing, seconds):
    """Changes the timing of leader election, without a restart."""
    fleet.host.patch("KubeFedConfig", SYSTEM, "kubefed", {"spec": {"leaderElect": timing}})
    eventually(lambda: fleet.host.get(*LEASE)["spec"]["leaseDurationSeconds"], seconds)


@pytest.fixture
def app(fleet, namespace):
    resource = federated("ConfigMap", namespace, "app", {"data": {"k": "1"}}, clusters=["member1"])
    return fleet.propagated(fleet.host.create(resource))


def edit(fleet, app, value):
    fleet.host.patch(app, {"spec": {"template": {"data": {"k": value}}}})


def copied(fleet, app):
    return fleet.member1.get("ConfigMap", app["metadata"]["namespace"], "app")["data"]["k"]


def refusal(fleet, *flags, **options):
    result = fleet.cli("run", *QUIET, *flags, check=False, **options)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_a_failure_at_start_is_one_line(fleet, tmp_path):
    taken = fleet.controller.metrics_addr
    assert "no kubeconfig at" in refusal(fleet, "--kubeconfig", tmp_path / "absent")
    assert "cannot reach" in refusal(fleet, "--master", dead_endpoint())
    assert f"{taken}: address already in use" in refusal(fleet, "--healthz-addr", taken)
    assert "write HOST:PORT" in refusal(fleet, "--metrics-addr", "9090")
    assert "has no namespace 'absent'" in refusal(fleet, "--kubefed-namespace", "absent")

    config = json.loads(fleet.host.kubectl("config", "view", "--raw", "--minify", "-ojson").stdout)
    config["users"][0]["user"]["as"] = "nobody"
    (tmp_path / "nobody").write_text(json.dumps(config))
    assert 'User "nobody" cannot list' in refusal(fleet, "--kubeconfig", tmp_path / "nobody")


def test_it_does_not_start_on_kubefeds_schemas(fleet):
    crd = "CustomResourceDefinition", "kubefedclusters.core.kubefed.io"
    status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"
    before = fleet.host.get(*crd)
    fleet.host.patch(*crd, [{"op": "remove", "path": f"{status}/deletionBudget"}])
    try:
        assert "CRDs are KubeFed's or an older release's" in refusal(fleet)
    finally:
        fleet.host.patch(*crd, {"spec": before["spec"]})


def test_a_clean_stop_hands_over_and_a_kill_is_outwaited(fleet, app):
    first, second = fleet.controller, fleet.new_controller()
    elect_with(fleet, LONG, 600)
    second.start("-v=2", "--logtostderr=true", "--rest-config-qps", "100")
    assert (leading(first), leading(second)) == (True, False)

    assert first.stop() == 0
    edit(fleet, app, "2")
    eventually(lambda: copied(fleet, app), "2")

    elect_with(fleet, BRIEF, 3)
    first.start()
    second.kill()
    edit(fleet, app, "3")
    eventually(lambda: copied(fleet, app), "3")


def test_a_paused_leader_writes_nothing_when_it_wakes(fleet, app):
    old, new = fleet.controller, fleet.new_controller()
    elect_with(fleet, BRIEF, 3)
    new.start()
    old.freeze()
    eventually(lambda: leading(new))
    elect_with(fleet, LONG, 600)
    new.kill()

    audits = [cluster.audit() for cluster in fleet.clusters.values()]
    edit(fleet, app, "2")
    old.thaw()
    eventually(lambda: old.logs(event="standing by"))
    assert [audit.writes() for audit in audits] == [[], [], []]
    assert old.probe("/readyz") == 200
    old.kill(release_lease=True)


def test_a_host_outage_stops_writes_but_no_process(fleet, app):
    elect_with(fleet, BRIEF, 3)
    fleet.host.stop()
    starting = fleet.new_controller()
    starting.start(env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"}, wait=False)
    eventually(lambda: starting.logs(level="warning"))
    assert (starting.probe("/healthz"), starting.probe("/readyz")) == (200, 503)

    eventually(lambda: not leading(fleet.controller))
    fleet.member1.patch("ConfigMap", app["metadata"]["namespace"], "app", {"data": {"k": "drift"}})
    consistently(lambda: copied(fleet, app), "drift")
    assert fleet.controller.probe("/healthz") == 200

    fleet.host.start()
    eventually(lambda: copied(fleet, app), "1")
    eventually(lambda: starting.probe("/readyz"), 200)


@pytest.fixture
def kubefed_lock(fleet):
    """Writes KubeFed's lock as its leader does at each renewal."""
    lock = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "kubefed-controller-manager", "namespace": SYSTEM},
    }

    def claim(seconds):
        record = {"holderIdentity": "kubefed-7d9_3f2a", "leaseDurationSeconds": seconds}
        metadata = lock["metadata"] | {"annotations": {KUBEFED_LEADER: json.dumps(record)}}
        return fleet.host.apply(lock | {"metadata": metadata})

    yield claim
    fleet.host.delete(lock)


def test_we_and_kubefed_never_write_at_once(fleet, app, kubefed_lock):
    controller = fleet.controller
    lock = kubefed_lock(600)
    eventually(lambda: not leading(controller))
    edit(fleet, app, "2")
    controller.restart("--no-leader-elect")
    consistently(lambda: copied(fleet, app), "1")
    assert "KubeFed holds its leader lock" in controller.output()

    kubefed_lock(1)  # KubeFed's last renewal.
    eventually(lambda: copied(fleet, app), "2")

    def claim():
        return json.loads(fleet.host.get(lock)["metadata"]["annotations"][KUBEFED_LEADER])

    assert claim()["holderIdentity"].startswith("federation-controller/")
    controller.stop()
    assert claim()["holderIdentity"], "a waiting KubeFed could slip in between two of our leaders"


def test_the_configuration_is_created_or_taken_from_a_file(fleet, tmp_path):
    system = unique("system")
    fleet.host.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": system}})
    other = fleet.new_controller()
    other.start("--kubefed-namespace", system, env={"DEFAULT_KUBEFED_SCOPE": "Namespaced"})
    config = fleet.host.patch("KubeFedConfig", system, "kubefed", {"spec": {"paused": True}})
    assert config["spec"]["scope"] == "Namespaced"

    file = tmp_path / "config.yaml"
    file.write_text(json.dumps(config | {"spec": {"identity": "from-a-file"}}))
    other.restart("--kubefed-namespace", system, "--kubefed-config", file)
    spec = fleet.host.get(config)["spec"]
    assert (spec["scope"], spec["paused"], spec["identity"]) == ("Namespaced", True, "from-a-file")
    other.stop()
    fleet.host.delete("Namespace", system)
