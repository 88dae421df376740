"""What an apply would remove after a takeover, which a dry run cannot show by itself."""

from typing import Any

from federation.objects import Json
from federation.plan import fieldsets
from federation.plan.fieldsets import Path
from federation.plan.managers import Manager, our_paths


def prune(merged: Json, wanted: Json, managers: list[Manager]) -> None:
    """Removes from `merged` what only we own under `managers`, and `wanted` does not name."""
    ours = our_paths(managers)
    theirs = {path for manager in managers if not manager.is_ours for path in manager.paths()}
    # A map stays while another owns a part of it. An entry of a list goes with its key.
    theirs |= {path[:n] for path in theirs for n in range(1, len(path)) if path[n - 1][0] == "f"}
    for path in sorted(ours - theirs, key=len):
        if not fieldsets.names(wanted, path):
            _remove(merged, path)


def _remove(value: Any, path: Path) -> None:
    step, rest = path[0], path[1:]
    if isinstance(value, dict):
        places: list[Any] = [step[2:]] if step[2:] in value else []
    else:
        entries = enumerate(value if isinstance(value, list) else ())
        places = [index for index, entry in entries if fieldsets.names([entry], (step,))]  # type: ignore[arg-type]
    for place in places[:1]:
        if rest:
            _remove(value[place], rest)
        else:
            del value[place]
