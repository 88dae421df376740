"""Translates flag syntax that kubectl and kubefedctl accept, but typer does not."""

import re
from collections.abc import Sequence
from typing import Any

_ON = "true", "client", "server"
_OFF = "false", "none"


def translate(command: Any, words: Sequence[str]) -> list[str]:
    """`-n=shop` becomes `-n shop`; a flag takes `=true` or `=false`, and `--dry-run=server`."""
    translated = []
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
        name, equals, value = word.partition("=")
        flag = next((p for p in flags_of(command) if name in p.opts), None) if equals else None
        if flag and value.lower() in _ON:
            translated.append(name)
        elif flag and value.lower() in _OFF:
            translated += flag.secondary_opts[:1]
        elif equals and not flag and re.fullmatch("-[A-Za-z]", name):
            translated += name, value
        else:
            translated.append(word)
    return translated


def flags_of(command: Any) -> list[Any]:
    return [parameter for parameter in command.params if getattr(parameter, "is_flag", False)]
