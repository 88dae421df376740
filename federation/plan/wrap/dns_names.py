"""Checks object names, which must be DNS subdomains."""

import re

from federation.errors import UserError

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


def is_name(text: str) -> bool:
    return len(text) <= 253 and bool(re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text))


def check_name(text: str, what: str) -> None:
    if not is_name(text):
        raise UserError(
            f"{text!r} cannot be {what}; use up to 253 lowercase letters, digits, '-' and '.'"
        )


def as_name(text: str) -> str:
    """Makes a valid name by replacing invalid characters with dashes."""
    return text if is_name(text) else "-".join(re.findall(_LABEL, text.lower()))
