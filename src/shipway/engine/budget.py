"""One number of jobs for a whole run. A step holds one, and a build tool borrows those that are free."""

import contextlib
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

POLL_SECONDS = 0.01
"""Nothing tells a waiting thread that another process has given a job back."""

_MOST_TOKENS = 4096  # The least that a pipe holds.


class Budget:
    """Where the system has named pipes, the free jobs are the bytes in one, as with GNU Make's jobserver."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._free = size
        """Without a pipe."""
        self._owed = 0
        self._holders = 0
        self._mutex = threading.Lock()
        self._pipe: tuple[Path, int] | None = None

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if sys.platform != "win32" and self.size <= _MOST_TOKENS:
                with contextlib.suppress(OSError):  # Some file systems have no named pipes.
                    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="shipway-jobs-"))
                    os.mkfifo(path := Path(folder, "jobs"), 0o600)
                    self._pipe = path, os.open(path, os.O_RDWR | os.O_NONBLOCK)
                    stack.callback(self._close)
                    self._put(self.size)
            yield

    @property
    def make_flags(self) -> str | None:
        """What Ninja reads in MAKEFLAGS to join in. After `--`, since Make before 4.4 dies of it as an option."""
        is_usable = self._pipe and not re.search(r"[\s$\\]", str(self._pipe[0]))
        return f"-- --jobserver-auth=fifo:{self._pipe[0]}" if self._pipe and is_usable else None

    def take(self) -> bool:
        """One job for a step, if there is one to be had now."""
        with self._mutex:
            self._owed -= self._get(self._owed)
            is_had = not self._owed and bool(self._get(1))
            self._holders += is_had
            return is_had

    def give_back(self) -> None:
        with self._mutex:
            self._holders -= 1
            if self._holders:
                self._return(1)
            else:  # A Ninja that was killed took its jobs with it.
                self._get(self.size)
                self._put(self.size)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """For a fetch, which starts without a job."""
        while not self.take():
            time.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            self.give_back()

    @contextlib.contextmanager
    def lending(self, most: int, *, insist: bool) -> Iterator[int]:
        """A fixed number of jobs, the step's own included, for a tool that cannot borrow as it goes.

        A long build should `insist`: it gets them at once, and no step starts until the others have ended.
        """
        with self._mutex:
            extra = self._get(most - 1)
            if insist:
                self._owed, extra = self._owed + most - 1 - extra, most - 1
        try:
            yield 1 + extra
        finally:
            with self._mutex:
                self._return(extra)

    def _return(self, count: int) -> None:
        settled = min(count, self._owed)
        self._owed -= settled
        self._put(count - settled)

    def _get(self, most: int) -> int:
        if self._pipe is None:
            self._free -= (count := min(most, self._free))
            return count
        try:
            return len(os.read(self._pipe[1], most))
        except BlockingIOError:
            return 0

    def _put(self, count: int) -> None:
        if self._pipe is None:
            self._free += count
        else:
            os.write(self._pipe[1], b"+" * count)

    def _close(self) -> None:
        with self._mutex:
            if self._pipe:
                os.close(self._pipe[1])
            self._pipe = None
