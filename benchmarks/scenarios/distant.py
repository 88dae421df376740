"""Members 100 ms away, against the same members through the same proxy without delay."""

from contextlib import AsyncExitStack

from benchmarks.batch import Batch
from benchmarks.delay import DelayProxy
from benchmarks.kinds import DEPLOYMENT, keys
from benchmarks.steps import begin, create_and_update, populate
from benchmarks.trial import Trial


async def run(trial: Trial) -> None:
    distance, rates = DelayProxy(), []
    async with AsyncExitStack() as proxies:
        members = [
            await proxies.enter_async_context(distance.to(member.endpoint))
            for member in trial.members
        ]
        await begin(trial, DEPLOYMENT, members=members)
        for label, round_trip in (("near", 0), ("far", 0.1)):
            distance.round_trip = round_trip
            # A member does not move under a running controller.
            if trial.controller and round_trip:
                await trial.controller.stop()
                trial.controller.start()
                await populate(
                    trial, Batch(DEPLOYMENT, keys(trial.size.in_flight, prefix="settle"))
                )
            batch = Batch(DEPLOYMENT, keys(trial.size.objects, prefix=label))
            rates.append(await create_and_update(trial, batch, label))
    for verb, near, far in zip(("create", "update"), *rates, strict=True):
        trial.figures[f"far / near: {verb}"] = far / near
