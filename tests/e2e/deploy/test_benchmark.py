"""The benchmark still runs, and the controller makes as many requests as the docs say."""

import json
import subprocess
import sys

MEMBERS = 2


def test_the_floor_writes_each_copy_once(pytestconfig, tmp_path):
    figure = measure("--skip=us", "floor", pytestconfig, tmp_path)
    assert figure("writes/resource") == [MEMBERS] * 4


def test_the_controller_writes_each_copy_once_and_little_else(pytestconfig, tmp_path):
    figure = measure("--skip=floor", "us", pytestconfig, tmp_path)
    assert figure("writes/copy") == [1] * 4
    assert figure("reads/copy") == [0] * 4
    assert figure("unfinished resources") == [0] * 4
    # On the host: status and the PropagatedVersion, and for a new resource its finalizer.
    # A stall of the machine may cost one burst another status write, so take the better kind.
    writes = figure("writes/resource")
    assert (min(writes[0::2]), min(writes[1::2])) == (MEMBERS + 3, MEMBERS + 2)


def measure(skip, subject, pytestconfig, tmp_path):
    """Returns a function that gives a figure for each burst: create and update, of two kinds."""
    output = tmp_path / "figures.json"
    options = [skip, "--repeat=1", "--objects=5", f"--members={MEMBERS}", f"--json={output}"]
    subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=pytestconfig.rootpath, check=True
    )
    (result,) = json.loads(output.read_text())
    (run,) = result["runs"][subject]
    return lambda wanted: [v for name, v in run["figures"].items() if name.endswith(f": {wanted}")]
