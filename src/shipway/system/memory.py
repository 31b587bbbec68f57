"""Keep glibc from holding memory that Shipway has freed. With another C library, this does nothing."""

import ctypes
import gc
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call before threads start. Each would get a heap of its own, which stays as big as the most that it has held."""
    _call("mallopt", _M_ARENA_MAX, 1)


def release() -> None:
    """Give what is free back to the system."""
    gc.collect()
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
