"""What can go wrong with a request."""

import msgspec

from federation.errors import UserError
from federation.objects import Wire


class StatusCause(Wire):
    reason: str = ""
    field: str = ""
    message: str = ""


class _Details(Wire):
    name: str = ""
    kind: str = ""
    causes: list[StatusCause] = []


class _Status(Wire):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class KubeError(UserError):
    """A request did not succeed."""


class Unreachable(KubeError):
    """There was no answer, so a write may or may not have landed."""


class TimedOut(Unreachable):
    pass


class InvalidResponse(Unreachable):
    """The answer is damaged, or is not from an API server. The message never quotes it."""

    def __init__(self, server: str) -> None:
        super().__init__(
            f"{server} sent an answer that is not Kubernetes JSON; "
            "check the address, and any proxy on the way"
        )


class ApiError(KubeError):
    """The server answered with an error status."""

    def __init__(self, body: bytes, code: int = 0) -> None:
        try:
            status = msgspec.json.decode(body, type=_Status)
        except (msgspec.DecodeError, UnicodeDecodeError):
            status = _Status(message=body[:200].decode(errors="replace").strip())
        self.code = code or status.code
        self.reason = status.reason
        self.message = status.message or f"HTTP {self.code}"
        self.causes = status.details.causes
        self._details = status.details
        super().__init__(self.message)

    @property
    def missing_type(self) -> bool:
        return self.code == 404 and not self._details.name

    @property
    def missing_namespace(self) -> bool:
        return self.code == 404 and self._details.kind == "namespaces"

    @property
    def namespace_terminating(self) -> bool:
        return any(cause.reason == "NamespaceTerminating" for cause in self.causes)


def is_gone_or_changed(error: KubeError) -> bool:
    """Whether a write failed only because the object was deleted or edited since we saw it."""
    return isinstance(error, ApiError) and error.code in (404, 409)
