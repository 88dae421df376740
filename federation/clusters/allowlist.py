"""Which credential plugins a member's Secret may run.

Allowing a program would allow all that it can do: given other arguments `aws` uploads a file, and
given LD_PRELOAD any program runs other code. So the operator allows a whole command line, with its
environment, and a Secret chooses only the names that `*` stands for.
"""

import re
import shlex
from collections.abc import Collection
from itertools import takewhile

from federation.errors import UserError
from federation.kube.plugins import Plugin

# With no leading dash, slash, colon or @, it cannot become a flag, a URL or a path of its own.
_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"


def allows(command_lines: Collection[str], plugin: Plugin) -> bool:
    return any(_describes(line, plugin) for line in command_lines)


def split(command_line: str) -> tuple[list[str], list[str]]:
    """Its leading NAME=value words, and the rest. Raises UserError if it is malformed."""
    try:
        words = shlex.split(command_line)
    except ValueError:
        words = []
    variables = list(takewhile(re.compile(r"\w+=").match, words))
    command = words[len(variables) :]
    if not command or "*" in command[0] or any(word.count("*") > 1 for word in words):
        raise UserError(
            f"cannot allow the plugin {command_line!r}; give a program and its arguments, each "
            "with one * at most, such as 'aws eks get-token --cluster-name *'"
        )
    return variables, command


def _describes(command_line: str, plugin: Plugin) -> bool:
    variables, command = split(command_line)
    return (
        plugin.command == command[0]
        and len(plugin.args) == len(command[1:])
        and all(map(_matches, command[1:], plugin.args))
        and all(
            any(_matches(allowed, f"{variable.name}={variable.value}") for allowed in variables)
            for variable in plugin.env
        )
    )


def _matches(pattern: str, word: str) -> bool:
    return bool(re.fullmatch(_NAME.join(map(re.escape, pattern.split("*"))), word))
