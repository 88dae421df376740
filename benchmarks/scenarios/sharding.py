"""What each of three replicas costs, beside one replica that does it all."""

import asyncio

from benchmarks.batch import Batch, namespaces
from benchmarks.kinds import DEPLOYMENT, SYSTEM_NAMESPACE, Key
from benchmarks.steps import begin, federate, populate
from benchmarks.trial import Trial
from benchmarks.verify import verify_copies

NAMESPACES = 100
REPLICAS = 3
_CONFIG = f"/apis/core.kubefed.io/v1beta1/namespaces/{SYSTEM_NAMESPACE}/kubefedconfigs/kubefed"
_LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{SYSTEM_NAMESPACE}/leases"


async def run(trial: Trial) -> None:
    first, figures = trial.controller, trial.figures
    assert first
    await begin(trial, DEPLOYMENT)
    await trial.host.request("PATCH", _CONFIG, b'{"spec":{"sharding":"Enabled"}}')
    await _divided(trial, 1)
    await trial.rest()
    empty = figures["empty: MiB"] = first.memory_mib()
    names = [f"team-{number}" for number in range(NAMESPACES)]
    await federate(trial, namespaces(*names))
    keys = [Key(names[n % NAMESPACES], f"object-{n}") for n in range(trial.size.objects)]
    batch, copies = Batch(DEPLOYMENT, keys), len(keys) * len(trial.fleet)
    await populate(trial, batch)

    replicas = [first]
    try:
        for revision, count in ("2", 1), ("3", REPLICAS):
            if count > 1:
                await first.stop()
                replicas += [first.replica(number) for number in range(1, count)]
                for replica in replicas:
                    replica.start()
                await _divided(trial, count)
                await trial.rest()
            before = sum(replica.cpu() for replica in replicas)
            await trial.apply(trial.updating(batch.at(revision)))
            await trial.rest()
            cpu = sum(replica.cpu() for replica in replicas) - before
            memory = sum(replica.memory_mib() - empty for replica in replicas)
            await verify_copies(batch.at(revision), trial.fleet)
            figures[f"{count} replicas: CPU ms/copy, each"] = cpu * 1000 / copies / count
            figures[f"{count} replicas: MiB above empty, each"] = memory / count
    finally:
        for replica in replicas:
            replica.close()


async def _divided(trial: Trial, replicas: int) -> None:
    while True:
        marks = [
            lease["metadata"].get("annotations", {}) async for lease in trial.host.items(_LEASES)
        ]
        claims = [int(mark.get("federation.k8s.io/shards", "0"), 16) for mark in marks]
        if sum(map(bool, claims)) == replicas and sum(claims) == 2**256 - 1:
            return
        await asyncio.sleep(0.1)
