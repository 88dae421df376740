"""What Kubernetes takes as the name of an object."""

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
    """With a dash for whatever a name cannot hold."""
    return text if is_name(text) else "-".join(re.findall(_LABEL, text.lower()))
