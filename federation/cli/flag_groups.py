"""Lets commands be async, and share groups of flags that are declared once as NamedTuples."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from federation.cli.options import HostFlags


def expand(command: Callable[..., Any]) -> Callable[..., Any]:
    """Shows typer each field of a NamedTuple parameter as a parameter of its own."""
    signature = inspect.signature(command)
    groups = {}
    flat: list[inspect.Parameter] = []
    # A command takes the host's flags first, but its help lists them last.
    for parameter in sorted(signature.parameters.values(), key=lambda p: p.annotation is HostFlags):
        if hasattr(parameter.annotation, "_fields"):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def expanded(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(*map(values.pop, group._fields))
        if not inspect.iscoroutinefunction(command):
            return command(**values)
        from federation.admin.host.connection import run_command

        return run_command(command(**values))

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    vars(expanded)["__signature__"] = signature.replace(parameters=flat)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return expanded
