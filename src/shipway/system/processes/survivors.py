"""Keep a list of a run's programs on disk, so that the next run can end those that outlived a kill."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from shipway.system import state
from shipway.system.processes import process_tree

# The system reckons a start time from its boot time, which it knows to the second.
_SLACK_SECONDS = 3


class _Program(msgspec.Struct, frozen=True):
    root: str
    """The checkout that ran the program. A copy of a checkout has the original's list, whose run may still be going."""
    pid: int
    started: float


_lists: dict[Path, Path] = {}
_programs: dict[int, float] = {}
_mutex = threading.Lock()


@contextlib.contextmanager
def keeping_list(path: Path, root: Path) -> Iterator[None]:
    """End the programs listed at `path`, then keep this run's list there.

    The caller must hold the lock that shows that the earlier list's writer is gone.
    """
    listed = state.load(path, list[_Program]) or []
    if leaders := [each.pid for each in listed if each.root == str(root) and _has_survivors(each)]:
        process_tree.end(leaders)
    with _mutex:
        _lists[path] = root
    try:
        yield
    finally:
        with _mutex:
            del _lists[path]
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def on_the_list(pid: int) -> Iterator[None]:
    with _mutex:
        _programs[pid] = time.time()
        _write()
    try:
        yield
    finally:
        with _mutex:
            _programs.pop(pid, None)
            _write()


def _write() -> None:
    for path, root in _lists.items():
        with contextlib.suppress(OSError):  # Whatever needs the disk next reports that it is full.
            state.save(path, [_Program(str(root), pid, started) for pid, started in _programs.items()])


def _has_survivors(program: _Program) -> bool:
    """Whether the program or its children still run. The pid alone proves nothing, since the system reuses it."""
    import psutil

    found = process_tree.members([program.pid])
    for member in sorted(found, key=lambda member: member.pid != program.pid):
        with contextlib.suppress(psutil.Error):
            later_by = member.create_time() - program.started
            if member.pid == program.pid:
                return abs(later_by) < _SLACK_SECONDS
            if later_by > -_SLACK_SECONDS and Path(member.cwd()).is_relative_to(program.root):
                return True
    return False
