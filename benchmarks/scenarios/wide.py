"""A burst of Deployments to a tenth of the members, then as many copies to them all."""

from benchmarks.batch import Batch, namespaces
from benchmarks.kinds import DEPLOYMENT, keys
from benchmarks.observer import GONE
from benchmarks.steps import begin, compare_scales, create_and_update
from benchmarks.trial import Trial


async def run(trial: Trial) -> None:
    few = max(len(trial.members) // 10, 1)
    await begin(trial, DEPLOYMENT, members=[member.endpoint for member in trial.members[:few]])
    narrow = Batch(DEPLOYMENT, keys(trial.size.objects))
    await create_and_update(trial, narrow, "1x")
    gone = narrow.at(GONE)
    await trial.apply(trial.change(gone, gone.delete_source, gone.delete_copy))

    newcomers = trial.members[few:]
    arrival = await trial.observer.expect(namespaces("bench"), newcomers)
    for member in newcomers:
        await trial.join(member.endpoint)
    await arrival
    await trial.rest()
    objects = max(trial.size.objects * few // len(trial.members), 1)
    await create_and_update(trial, Batch(DEPLOYMENT, keys(objects, prefix="wide")), "10x")
    compare_scales(trial)
