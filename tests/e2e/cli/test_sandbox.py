"""The sandbox, and the harness's client on top of it."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import urllib3

from federation.errors import UserError
from federation.sandbox import Sandbox, conda_program, down, program, reserve_port
from tests.e2e.harness import ApiError, eventually, unique
from tests.e2e.harness.commands import FEDERATION, environment, run


def core(kind, name, namespace=None, **fields):
    metadata = {"name": name, "namespace": namespace} | fields.pop("metadata", {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def processes_in(folder):
    found = psutil.process_iter(["cwd"])
    return [p for p in found if (p.info["cwd"] or "").startswith(str(folder))]


@pytest.fixture
def sandbox_command(tmp_path):
    folder = tmp_path / "my sandbox"

    def command(*args, **options):
        words = [*FEDERATION, "sandbox", *args, "--dir", folder]
        return run(words, folder / "kubeconfig", **options)

    command.folder = folder
    yield command
    down(folder)


def test_up_leaves_loopback_clusters_running_and_down_removes_only_its_own(sandbox_command):
    folder = sandbox_command.folder
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    kubeconfig = folder / "kubeconfig"

    printed = sandbox_command("up", "--members", "1").stdout
    assert f"export KUBECONFIG={shlex.quote(str(kubeconfig))}" in printed
    assert kubeconfig.stat().st_mode & 0o077 == 0
    kubectl = [program("kubectl"), f"--cache-dir={folder.parent / 'cache'}"]
    assert run([*kubectl, "config", "current-context"], kubeconfig).stdout == "kind-host\n"
    run([*kubectl, "--context=kind-member1", "get", "serviceaccount", "default"], kubeconfig)
    started = processes_in(folder)
    assert len(started) == 5
    listeners = [c for p in started for c in p.net_connections() if c.status == "LISTEN"]
    assert [listener.laddr.ip for listener in listeners] == ["127.0.0.1"] * 2

    assert "already up" in sandbox_command("up", check=False).stderr
    assert processes_in(folder) == started

    sandbox_command("down")
    eventually(lambda: processes_in(folder), [])
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    assert "no sandbox" in sandbox_command("down").stdout


def test_a_kubeconfig_that_is_not_ours_is_neither_overwritten_nor_deleted(sandbox_command):
    sandbox_command.folder.mkdir()
    theirs = sandbox_command.folder / "kubeconfig"
    theirs.write_text("precious")
    assert "not a sandbox's" in sandbox_command("up", check=False).stderr
    sandbox_command("down")
    assert theirs.read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--kubernetes-version", "1.20"], {}, "from 1.29"),
        (["--kubernetes-version", "../x"], {}, "from 1.29"),
        (["--kubernetes-version", "1.30,1.31"], {}, "2 Kubernetes versions for 3 clusters"),
        ([], {"KUBEBUILDER_ASSETS": "/no/such/folder"}, "has no kube-apiserver"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(sandbox_command, flags, env, cause):
    result = sandbox_command("up", *flags, env=env, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not sandbox_command.folder.exists()


def test_a_platform_without_binaries_is_pointed_to_kind(monkeypatch):
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(UserError, match="with kind"):
        program("kube-apiserver")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "trustme", None)
    with pytest.raises(UserError, match=r"\[sandbox\] extra.*kind"):
        Sandbox.up(tmp_path, [])


def test_concurrent_callers_share_a_download_that_then_needs_no_network(
    monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        (etcd,) = set(pool.map(conda_program, ["etcd"] * 3))
    assert capsys.readouterr().err.count("Downloading") == 1
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert conda_program("etcd") == etcd
    assert b"etcd Version" in subprocess.check_output([etcd, "--version"])


def test_a_failed_start_names_the_cause_and_leaves_nothing(private_fleet, tmp_path_factory):
    before = processes_in(tmp_path_factory.getbasetemp())
    with pytest.raises(UserError, match=r"host-apiserver exited.*no-such-flag"):
        private_fleet(members=0, bare=True, apiserver_flags=["--no-such-flag"])
    assert processes_in(tmp_path_factory.getbasetemp()) == before


def test_down_spares_a_stranger_that_has_a_recorded_pid(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        with Sandbox.up(tmp_path, []) as sandbox:
            ours = sandbox.process("short-lived")
            ours.start(["true"])
            ours.wait()
            ours.log.with_suffix(".pid").write_text(str(stranger.pid))
        stranger.stdin.close()
        assert stranger.wait() == 0


def test_a_sandbox_does_not_outlive_a_killed_owner(tmp_path):
    folder = tmp_path / "owned"
    script = """
import pathlib, sys
from federation.sandbox import Sandbox
process = Sandbox.up(pathlib.Path(sys.argv[1]), []).process("frozen")
process.start(["sleep", "300"])
print(process.pid, flush=True)
input()
"""
    command = [sys.executable, "-c", script, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(os.devnull), **pipes) as owner:
        os.kill(int(owner.stdout.readline()), signal.SIGSTOP)
        assert processes_in(folder)
        owner.kill()
    eventually(lambda: not folder.exists() and not processes_in(folder))


def test_a_reserved_port_refuses_connections_and_is_given_out_once():
    ports = [reserve_port() for _ in range(20)]
    assert len(set(ports)) == 20
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(("127.0.0.1", ports[0]))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", ports[0]))


def test_a_cluster_stops_freezes_and_is_rebuilt_without_touching_another(private_fleet):
    fleet = private_fleet(members=0, bare=True, controllers=[])
    host, late = fleet.host, fleet.add_cluster("late", controllers=[])
    kept = host.create(core("ConfigMap", "kept", "default"))
    assert late.get(kept) is None
    lost = late.create(core("ConfigMap", "lost", "default"))
    identity = late.get("Namespace", "kube-system")["metadata"]["uid"]

    late.freeze()
    with socket.create_connection(("127.0.0.1", late.plane.port), timeout=0.5) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        with pytest.raises(TimeoutError):
            connection.recv(1)
    late.thaw()
    assert late.get(lost) == lost

    late.stop()
    assert late.plane.pid is None
    with pytest.raises(urllib3.exceptions.MaxRetryError, match="refused"):
        late.get(lost)
    fleet.restore()
    assert late.get(lost) == lost

    late.rebuild()
    assert late.get(lost) is None
    assert identity not in late.kubectl("get", "namespace", "kube-system", "-oyaml").stdout
    assert host.get(kept) == kept


def test_service_accounts_rbac_and_garbage_collection_behave(clusters):
    member = clusters.member1
    namespace = member.create(core("Namespace", unique("sandbox")))["metadata"]["name"]
    eventually(lambda: member.get("ConfigMap", namespace, "kube-root-ca.crt"))
    eventually(lambda: member.get("ServiceAccount", namespace, "default"))
    secret = core(
        "Secret",
        "token",
        namespace,
        type="kubernetes.io/service-account-token",
        metadata={"annotations": {"kubernetes.io/service-account.name": "default"}},
    )
    member.create(secret)
    token = b64decode(eventually(lambda: member.get(secret)["data"]["token"])).decode()
    for cluster, code in ((member, 403), (clusters.host, 401)):
        with pytest.raises(ApiError) as refusal:
            cluster.request("GET", "/api/v1/secrets", headers={"Authorization": f"Bearer {token}"})
        assert refusal.value.code == code

    owner = member.create(core("ConfigMap", "owner", namespace))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    references = {"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}
    dependant = member.create(core("ConfigMap", "dependant", namespace, metadata=references))
    member.delete(owner)
    eventually(lambda: member.get(dependant), None)
    member.delete("Namespace", namespace, wait=True)


def test_a_webhook_service_is_looked_up_by_endpoints_and_not_dialled(private_fleet):
    # The Service range is loopback here, so that even a failure of this test dials nothing else.
    flags = ["--service-cluster-ip-range=127.77.0.0/24"]
    host = private_fleet(members=0, bare=True, controllers=[], apiserver_flags=flags).host
    host.create(core("Service", "hook", "default", spec={"ports": [{"port": 443}]}))
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
    webhook = {
        "name": "hook.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "hook"}},
        "rules": [rule | {"resources": ["secrets"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    host.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "hook"},
            "webhooks": [webhook],
        }
    )
    create = ("create", "secret", "generic", "probe", "--dry-run=server")
    refusal = eventually(lambda: host.kubectl(*create, check=False).stderr)
    assert "endpoints" in refusal
    assert "dial" not in refusal


def test_the_client_writes_in_every_way_and_the_audit_log_shows_it(clusters):
    host = clusters.host
    name = unique("client")
    service = core("Service", name, "default", spec={"ports": [{"port": 80}]})
    host.create(service, manager="author")
    audit = host.audit()

    host.apply(core("Service", name, "default", metadata={"labels": {"a": name}}))
    host.patch(service, {"metadata": {"labels": {"b": "2"}}}, manager="merger")
    host.patch("Service", "default", name, [{"op": "remove", "path": "/metadata/labels/b"}])
    host.update_status(service, {"loadBalancer": {}})
    (listed,) = host.list("Service", labelSelector=f"a={name}")
    assert listed["metadata"]["labels"] == {"a": name}
    assert {entry["manager"] for entry in listed["metadata"]["managedFields"]} >= {"author", "e2e"}
    host.replace(listed)
    host.request("GET", "/api/v1/services", watch=1, timeoutSeconds=1, labelSelector="a=none")
    host.delete(listed)
    assert host.get(service) is None
    assert host.delete(service) is None

    verbs = ["patch"] * 4 + ["update", "delete", "delete"]
    eventually(lambda: [write.verb for write in audit.writes("e2e", name=name)], verbs)
    (watch,) = audit.requests("e2e", verb="watch")
    assert (watch.user, watch.query["labelSelector"]) == ("kubernetes-admin", "a=none")
    assert audit.requests() == []
    assert not host.audit(from_start=True).requests("kube-")
