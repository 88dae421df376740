"""`make demo`, the kind targets as far as they go without Docker, and the workflows."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from demo import kind, shell
from federation.errors import UserError
from federation.sandbox import DEFAULT_CONTROLLERS, conda_program, reserve_port
from tests.e2e.harness import SYSTEM, eventually
from tests.e2e.harness.commands import ROOT, environment, run

TOUR = [sys.executable, "-m", "demo.tour"]
KIND = [sys.executable, "-m", "demo.kind"]
AS_ON_KIND = "deployment", "replicaset", "endpoint", "endpointslice"


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Puts stand-ins for kind and docker on the PATH. Returns the folder of kind's clusters."""
    script = Path(__file__).parents[1] / "harness/stand_in_kind.py"
    for name, body in ("kind", f'exec "{sys.executable}" "{script}" "$@"'), ("docker", "true"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "clusters").mkdir()
    (tmp_path / "clusters/mine").touch()
    return tmp_path / "clusters"


def test_the_demo_passes_and_leaves_nothing(tmp_path_factory, pytestconfig):
    if pytestconfig.option.kubeconfig:
        pytest.skip("needs a sandbox of its own")
    scratch = tmp_path_factory.mktemp("demo")
    shown = run(TOUR, scratch / "untouched", env={"TMPDIR": scratch}, cwd=ROOT, timeout=280).stdout
    assert shown.count("\n  ok ") == 14
    assert "sandbox up" in shown.splitlines()[-1]
    assert list(scratch.iterdir()) == []
    folders = (process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]))
    assert not any(folder.startswith(str(scratch)) for folder in folders)


def test_a_claim_that_stays_false_ends_the_story(monkeypatch, tmp_path):
    monkeypatch.setattr(shell, "_CHECK_SECONDS", 0)
    with pytest.raises(UserError, match="not true: it is five; expected '5', found '0'"):
        shell.Shell(tmp_path, {}).check("it is five", lambda: "0", "5")


def test_the_kind_targets_work_on_kind_style_contexts(private_fleet, stand_ins, tmp_path):
    fleet = private_fleet(bare=True, audit=False, controllers=[*DEFAULT_CONTROLLERS, *AS_ON_KIND])
    (tmp_path / "source").symlink_to(fleet.kubeconfig)
    untouched = tmp_path / "untouched"

    def endpoint():
        return fleet.host.get("KubeFedCluster", SYSTEM, "member1")["spec"]["apiEndpoint"]

    assert "make kind" in run([*TOUR, "--kind"], untouched, cwd=ROOT).stdout
    assert fleet.member1.get("ConfigMap", "shop", "notes")
    assert [path.name for path in stand_ins.iterdir()] == ["mine"]

    lasting = kind.Clusters("federation", tmp_path / "federation/kind")
    lasting.create()
    lasting.deploy()
    assert endpoint() == lasting.inner_address("member1") != fleet.member1.server
    pod = fleet.host.get("Deployment", SYSTEM, kind.DEPLOYMENT)["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "federation:dev"
    assert pod["containers"][0].get("imagePullPolicy") != "Always"

    probes = fleet.controller
    flags = f"--metrics-addr=127.0.0.1:{reserve_port()}", f"--healthz-addr={probes.healthz_addr}"
    local = fleet.sandbox.process("make-kind")
    local.start([*KIND, "local", *flags], environment(untouched))
    eventually(lambda: probes.probe("/healthz"), 200)
    assert endpoint() == fleet.member1.server

    run([*KIND, "down"], untouched)
    assert [path.name for path in stand_ins.iterdir()] == ["mine"]
    assert not untouched.exists()


def test_kind_clusters_that_were_there_before_are_not_deleted(stand_ins, tmp_path):
    (stand_ins / "federation-e2e-host").touch()
    result = run([*KIND, "e2e"], tmp_path / "untouched", check=False)
    assert result.returncode == 1 and "kind delete clusters federation-e2e-host" in result.stderr
    assert (stand_ins / "federation-e2e-host").exists()


def test_the_workflows_pass_actionlint(tmp_path):
    workflows = sorted((ROOT / ".github/workflows").glob("*.yml"))
    assert workflows
    run([conda_program("actionlint"), *workflows], tmp_path / "unused")
