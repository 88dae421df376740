"""A burst of Deployments, then one ten times as large."""

from benchmarks.batch import Batch
from benchmarks.kinds import DEPLOYMENT, keys
from benchmarks.steps import begin, compare_scales, create_and_update
from benchmarks.trial import Trial


async def run(trial: Trial) -> None:
    await begin(trial, DEPLOYMENT)
    for factor in (1, 10):
        batch = Batch(DEPLOYMENT, keys(trial.size.objects * factor, prefix=f"times-{factor}"))
        await create_and_update(trial, batch, f"{factor}x")
    compare_scales(trial)
