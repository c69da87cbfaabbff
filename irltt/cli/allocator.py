"""Tune memory allocation. It affects the whole process, so only the command line does it, and never an import."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def tune_allocator() -> None:
    """Have glibc keep freed memory for the next tensor.

    By default each large one is mapped anew, and the first touch of every 4 KB of it is a page fault.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_MAX, 0)
        library.mallopt(_M_TRIM_THRESHOLD, -1)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Look for cycles of garbage less often. The matcher makes many small objects, but no cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
