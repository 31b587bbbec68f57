"""Locks between processes and threads, which the system releases when their holder dies."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path


class Busy(Exception):
    pass


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock on `path`. filelock takes a tenth of a second to import, so it serves only where `flock` cannot."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if not _flock(stack, path, wait):
            from filelock import FileLock, Timeout

            try:
                stack.enter_context(FileLock(path, timeout=-1 if wait else 0, thread_local=False))
            except Timeout:
                raise Busy from None
        yield


def _flock(stack: contextlib.ExitStack, path: Path, wait: bool) -> bool:
    if sys.platform != "win32":
        import fcntl

        file = stack.enter_context(path.open("ab"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy from None
        except OSError:
            return False
        return True
    return False
