from collections.abc import Iterator
from typing import Literal

from federation.objects import Wire


class CheckResult(Wire):
    level: Literal["ok", "warning", "failed"]
    subject: str
    text: str
    remedy: str = ""


def or_ok(subject: str, text: str, findings: Iterator[CheckResult]) -> list[CheckResult]:
    return list(findings) or [CheckResult("ok", subject, text)]
