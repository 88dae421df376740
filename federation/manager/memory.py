"""Keeping resident memory in line with what is in use."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3
_YOUNG_OBJECTS = 20_000
_LARGE_BLOCK = 128 * 1024


def tune_after_startup() -> None:
    """Call once, when start-up is over."""
    # What start-up allocated is here to stay, so the collector need never walk it again.
    gc.collect()
    gc.freeze()
    # A request's objects die by their counts. By default they are walked several times first.
    gc.set_threshold(_YOUNG_OBJECTS)
    # Each TLS connection has a 256 KiB buffer that it barely touches. Left to adapt, glibc moves
    # such blocks into the heap, where they shift as connections come and go until every page of
    # them is resident.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
