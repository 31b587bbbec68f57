"""Locks between processes and threads, which the system releases when their holder dies."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


class Busy(Exception):
    """Someone else holds the lock, and the caller chose not to wait."""


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path, thread_local=False).acquire(blocking=wait)
    except Timeout:
        raise Busy from None
    with held:
        yield
