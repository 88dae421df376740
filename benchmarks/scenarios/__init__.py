"""Each scenario is a module with one coroutine, which records its figures on the trial."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from benchmarks.scenarios import (
    adoption,
    commands,
    custom,
    deletion,
    distant,
    idle,
    joining,
    large,
    latency,
    namespaces,
    overrides,
    restart,
    sharding,
    tenfold,
    throughput,
    wide,
)
from benchmarks.trial import Size, Trial


@dataclass(frozen=True)
class Scenario:
    run: Callable[[Trial], Awaitable[None]]
    size: Size
    has_floor: bool = True
    has_peer: bool = True
    spare_members: int = 0  # started, but left for the scenario to join


SCENARIOS = {
    "throughput": Scenario(throughput.run, Size()),
    "latency": Scenario(latency.run, Size(objects=2500, samples=200)),
    "restart": Scenario(restart.run, Size(objects=5000), has_floor=False),
    # With 32 in flight, the round trip and not the servers would set the floor.
    "distant": Scenario(distant.run, Size(in_flight=128)),
    "idle": Scenario(idle.run, Size(members=40), has_floor=False, spare_members=1),
    "overrides": Scenario(overrides.run, Size()),
    "large": Scenario(large.run, Size(objects=50)),
    "custom": Scenario(custom.run, Size()),
    "adoption": Scenario(adoption.run, Size()),
    "deletion": Scenario(deletion.run, Size()),
    "joining": Scenario(joining.run, Size(objects=2000), spare_members=1),
    "namespaces": Scenario(namespaces.run, Size(objects=1000)),
    "tenfold": Scenario(tenfold.run, Size()),
    "wide": Scenario(wide.run, Size(objects=1000, members=40), has_floor=False),
    "sharding": Scenario(sharding.run, Size(objects=2500), has_floor=False, has_peer=False),
    "commands": Scenario(commands.run, Size(objects=5000), has_floor=False, has_peer=False),
}
