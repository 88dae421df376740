"""Tuning of the garbage collector and malloc, to keep resident memory close to what is in use."""

import ctypes
import gc
import platform

_M_MMAP_THRESHOLD = -3
_YOUNG_OBJECTS = 20_000
_LARGE_BLOCK = 128 * 1024


def tune_after_startup() -> None:
    # Objects from start-up live until exit, so the collector need not scan them again.
    gc.collect()
    gc.freeze()
    # Reference counting frees a request's objects. The default would scan them several times first.
    gc.set_threshold(_YOUNG_OBJECTS)
    # Each TLS connection has a 256 KiB buffer that it barely touches. By default glibc raises its
    # mmap threshold and puts these on the heap, where they move as connections come and go until
    # all their pages are resident. A fixed threshold prevents that.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
