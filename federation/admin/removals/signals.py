"""Lets a command clean up when it is terminated, as it does after Ctrl-C."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = signal.SIGTERM, signal.SIGHUP


@contextmanager
def cancelled_on_termination() -> Iterator[None]:
    """The signal cancels the current task, and ends the program once the block has unwound."""
    loop, task, received = asyncio.get_running_loop(), asyncio.current_task(), []
    assert task

    def cancel(number: int) -> None:
        received.append(number)
        task.cancel()

    for number in _SIGNALS:
        loop.add_signal_handler(number, cancel, number)
    try:
        yield
    finally:
        for number in _SIGNALS:
            loop.remove_signal_handler(number)
        if received:
            signal.raise_signal(received[0])
