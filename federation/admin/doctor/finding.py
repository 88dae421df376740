"""The result of one check."""

from collections.abc import Iterator
from typing import Literal

from federation.objects import Wire


class Finding(Wire):
    level: Literal["ok", "warning", "failed"]
    subject: str
    text: str
    remedy: str = ""


def or_ok(subject: str, text: str, findings: Iterator[Finding]) -> list[Finding]:
    return list(findings) or [Finding("ok", subject, text)]
