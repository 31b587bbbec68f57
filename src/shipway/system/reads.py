"""Collect the paths that Shipway's own process reads."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_collections: list[set[str]] = []


def note_read(path: str) -> None:
    """Report a file that is judged by its status alone. Python itself reports each one that is opened or listed."""
    for paths in _collections:
        paths.add(path)


@contextlib.contextmanager
def collecting_reads() -> Iterator[set[str]]:
    """Yield a set that gets the paths which any thread reads during the block."""
    _listen()
    _collections.append(paths := set[str]())
    try:
        yield paths
    finally:
        _collections.pop()


@functools.cache
def _listen() -> None:
    """Add the audit hook, once, since it cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event in ("os.scandir", "os.listdir") or (event == "open" and not arguments[2] & _WRITING)
        if is_read and _collections and isinstance(arguments[0], str | bytes | os.PathLike):
            note_read(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100

    sys.addaudithook(hook)
