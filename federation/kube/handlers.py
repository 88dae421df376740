"""Lets one part announce a change without knowing who acts on it."""

from collections.abc import Callable
from typing import Generic, ParamSpec

P = ParamSpec("P")


class Handlers(Generic[P]):
    """Calling it calls each handler at once, in the order in which they were added."""

    def __init__(self) -> None:
        self._handlers: list[Callable[P, object]] = []

    def add(self, handler: Callable[P, object]) -> None:
        self._handlers.append(handler)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for handler in self._handlers:
            handler(*args, **kwargs)
