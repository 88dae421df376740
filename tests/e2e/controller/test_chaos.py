"""A short chaos run. See docs/chaos.md."""

import pytest

from tests.chaos.run import run


def test_no_promise_is_broken_under_random_faults(pytestconfig, tmp_path):
    if pytestconfig.option.kubeconfig:
        pytest.skip("needs a sandbox of its own")
    counts = run(tmp_path, seed=1, faults=25)
    assert all(counts[what] for what in ("creates", "updates", "deletes", "rollout steps"))
