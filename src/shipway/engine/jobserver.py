"""Limit the parallel jobs of a whole run. A step holds one job, and a build tool borrows those that are free."""

import contextlib
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from shipway.errors import ShipwayError
from shipway.system.files import TEMPORARY_PREFIX

POLL_SECONDS = 0.01
"""How often to look for a free job, since nothing signals that another process has given one back."""

_MOST_TOKENS = 4096  # The least that a pipe holds.


class JobServer:
    """The run's pool of jobs. Where there are named pipes, the free jobs are the bytes in one, as for GNU Make."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._free = size
        """The number of free jobs, used only when there is no pipe."""
        self._holders = self._waiters = 0
        self._is_over = False
        self._turn = threading.Lock()
        self._mutex = threading.Lock()
        self._pipe: tuple[Path, int] | None = None

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if sys.platform != "win32" and self.size <= _MOST_TOKENS:
                with contextlib.suppress(OSError):  # Some file systems have no named pipes.
                    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX))
                    os.mkfifo(path := Path(folder, "jobs"), 0o600)
                    self._pipe = path, os.open(path, os.O_RDWR | os.O_NONBLOCK)
                    stack.callback(self._close)
                    self._put(self.size)
            try:
                yield
            finally:
                self._is_over = True

    @property
    def make_flags(self) -> str | None:
        """The MAKEFLAGS that let Ninja use the pool. `--` comes first, since Make before 4.4 fails on the option."""
        is_usable = self._pipe and not re.search(r"[\s$\\]", str(self._pipe[0]))
        return f"-- --jobserver-auth=fifo:{self._pipe[0]}" if self._pipe and is_usable else None

    def take(self) -> bool:
        """Take one job for a step if one is free now, and return whether it was."""
        with self._mutex:
            is_taken = not self._waiters and bool(self._get(1))
            if is_taken:
                self._holders += 1
            return is_taken

    def give_back(self) -> None:
        with self._mutex:
            self._holders -= 1
            self._put(1)
            if not self._holders:
                self._reset_free(self.size)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Wait for a job and hold it during the block. This is for a fetch, which starts without one."""
        while not self.take():
            self._pause()
        try:
            yield
        finally:
            self.give_back()

    @contextlib.contextmanager
    def lending(self, most: int, *, insist: bool) -> Iterator[int]:
        """Lend a fixed number of jobs, the step's own included, to a tool that cannot borrow as it goes.

        A long build should `insist`: it waits for more than half of the budget, and no step starts meanwhile.
        """
        if insist:
            count = self._wait_for_jobs(min(most, self.size // 2 + 1), most)
        else:
            with self._mutex:
                count = 1 + self._get(most - 1)
        try:
            yield count
        finally:
            with self._mutex:
                self._put(count - 1)

    def _wait_for_jobs(self, least: int, most: int) -> int:
        """Wait for at least `least` jobs. The step's own is given up first, or two such builds would deadlock."""
        with self._mutex:
            self._waiters += 1
            self._put(1)
        with self._turn:
            count = 0
            while True:
                with self._mutex:
                    if self._waiters == self._holders:
                        self._reset_free(self.size - count)
                    count += self._get(most - count)
                    if count >= least:
                        self._waiters -= 1
                        return count
                self._pause()

    def _pause(self) -> None:
        if self._is_over:
            raise ShipwayError("The run was interrupted.")
        time.sleep(POLL_SECONDS)

    def _reset_free(self, free: int) -> None:
        """Reset the number of free jobs while nothing is running, since a killed Ninja never returns its jobs."""
        self._get(self.size)
        self._put(free)

    def _get(self, most: int) -> int:
        if self._pipe is None:
            count = min(most, self._free)
            self._free -= count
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
