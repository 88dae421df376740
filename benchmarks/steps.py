"""The steps that most scenarios share: getting a subject ready, and measuring a burst."""

from collections.abc import Sequence

from benchmarks import counters
from benchmarks.batch import HOST, Batch, namespaces
from benchmarks.kinds import NAMESPACE, Kind, keys
from benchmarks.server import Endpoint
from benchmarks.trial import Change, Trial
from benchmarks.verify import unfinished_sources, verify_copies


async def begin(trial: Trial, *kinds: Kind, members: Sequence[Endpoint] = ()) -> None:
    """Starts the subject, and has it propagate namespace `bench` and a few objects of each kind."""
    await trial.install()
    for member in members or [member.endpoint for member in trial.members]:
        await trial.join(member)
    if trial.controller:
        trial.controller.start()
    await federate(trial, namespaces("bench"))
    await warm_up(trial, *kinds)


async def warm_up(trial: Trial, *kinds: Kind) -> None:
    for kind in kinds:
        await trial.apply(trial.creating(warm_up_batch(trial, kind)))
    await trial.rest()


def warm_up_batch(trial: Trial, kind: Kind) -> Batch:
    count = min(trial.size.in_flight, trial.size.objects)
    return Batch(kind, keys(count, prefix="warm-up"))


async def create_on_host(trial: Trial, spaces: Batch) -> None:
    for key in spaces.keys:
        await trial.host.create(NAMESPACE.copies(), {"metadata": {"name": key.name}})


async def federate(trial: Trial, spaces: Batch) -> None:
    await create_on_host(trial, spaces)
    await trial.apply(trial.creating(spaces))


async def populate(trial: Trial, batch: Batch) -> None:
    await trial.apply(trial.creating(batch))
    await trial.rest()


async def measure(trial: Trial, phase: str, change: Change) -> float:
    """Records a burst's figures, once its copies prove right, and returns copies per second."""
    batch, controller = change.batch, trial.controller
    resources = len(batch.keys)
    copies = resources * len(change.members)
    causes = sum(write.server == HOST for job in change.jobs for step in job for write in step)

    host, members = await counters.of_host(trial.host), await counters.of_members(change.members)
    before = trial.cpu()
    sent, arrived = await trial.apply(change)
    burst = {part: spent - before[part] for part, spent in trial.cpu().items()}
    rested = await trial.rest()
    cpu = controller.cpu() - before["controller"] if controller else sent.cpu
    host = await counters.of_host(trial.host) - host
    members = await counters.of_members(change.members) - members
    await verify_copies(batch, change.members)

    figures = {
        "copies/s": copies / (arrived - sent.started),
        "CPU ms/copy": cpu * 1000 / copies,
        **{f"burst ms/copy, {part}": spent * 1000 / copies for part, spent in burst.items()},
        "writes/copy": members["writes"] / copies,
        "reads/copy": members["gets"] / copies,
        "writes/resource": (members["writes"] + host["writes"] - causes) / resources,
    }
    if controller:
        figures["seconds to rest"] = rested - sent.started
        figures["unfinished resources"] = await unfinished_sources(batch, trial.host)
        figures["peak MiB"] = controller.peak_mib
    trial.figures.update({f"{phase}: {name}": value for name, value in figures.items()})
    return figures["copies/s"]


async def create_and_update(trial: Trial, batch: Batch, label: str = "") -> tuple[float, float]:
    label = label or batch.kind.name
    return (
        await measure(trial, f"{label} create", trial.creating(batch)),
        await measure(trial, f"{label} update", trial.updating(batch.at("2"))),
    )


def compare_scales(trial: Trial) -> None:
    """Divides the figures of the bursts labelled 10x by those of 1x."""
    figures = trial.figures
    for verb in ("create", "update"):
        for name in ("copies/s", "CPU ms/copy"):
            small, large = (figures[f"{factor}x {verb}: {name}"] for factor in (1, 10))
            if small:  # a tiny burst can take less than one tick of the CPU clock
                figures[f"10x / 1x: {verb} {name}"] = large / small
