"""Collect the paths that Shipway's own process uses, with the bits of `access`."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from shipway.system import access

_EVENTS = {
    **dict.fromkeys(("os.scandir", "os.listdir"), access.LISTED),
    **dict.fromkeys(("os.remove", "os.rmdir"), access.WRITTEN),
    **dict.fromkeys(("tempfile.mkdtemp", "shutil.rmtree", "os.rename"), access.WRITTEN | access.MOVED),
    "open": access.READ,
}
_ANY_THREAD = 0
_collections: dict[int, dict[str, int] | None] = {}


def note_read(path: str, use: int = access.STATUS) -> None:
    """Report a path that is judged by its status. Python itself reports each one that is opened or listed."""
    if (everything := _collections.get(_ANY_THREAD)) is not None:
        everything[path] = everything.get(path, 0) | use
    if (own := _collections.get(threading.get_ident())) is not None:
        access.add(own, path, use if path in own or os.access(path, os.F_OK) else use | access.ABSENT)


@contextlib.contextmanager
def collecting(accesses: dict[str, int] | None, *, any_thread: bool = False) -> Iterator[None]:
    """Add what this thread uses during the block to `accesses`. None pauses an outer collection."""
    _listen()
    owner = _ANY_THREAD if any_thread else threading.get_ident()
    outer, _collections[owner] = _collections.get(owner), accesses
    try:
        yield
    finally:
        _collections[owner] = outer


@functools.cache
def _listen() -> None:
    """Add the audit hook, once, since it cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if (use := _EVENTS.get(event)) is None or not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            use = access.WRITTEN
        path = os.fsdecode(arguments[0])
        # An import lists the folders of sys.path. A relative path to remove is within some open folder.
        is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
        if not is_import and "\0" not in path and (os.path.isabs(path) or not use & access.WRITTEN):  # noqa: PTH117
            with contextlib.suppress(OSError):  # The current folder may be gone.
                note_read(os.path.abspath(path), use)  # noqa: PTH100

    sys.addaudithook(hook)
