"""The benchmark still runs, and counts what it should."""

import json
import subprocess
import sys


def test_the_floor_writes_each_copy_once(pytestconfig, tmp_path):
    figures = tmp_path / "figures.json"
    options = ["--skip=us", "--repeat=1", "--objects=5", "--members=2", f"--json={figures}"]
    subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=pytestconfig.rootpath, check=True
    )

    (result,) = json.loads(figures.read_text())
    (run,) = result["runs"]["floor"]
    writes = [value for name, value in run["figures"].items() if name.endswith("writes/resource")]
    assert writes == [2, 2, 2, 2]
