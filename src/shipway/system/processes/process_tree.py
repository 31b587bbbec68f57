"""Find all that a program started, and end it."""

import contextlib
import os
import sys
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

# nox --parallel kills a session two seconds after asking it to stop.
_GRACE_SECONDS = 0.7
_KILLING_ROUNDS = 5


def members(leaders: Collection[int]) -> set["psutil.Process"]:
    """The living processes in the sessions of these programs, and their descendants.

    Ninja gives each command a process group of its own, and a command whose parent has ended is nobody's descendant.
    """
    import psutil

    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if pid and _session(pid) in leaders and (member := psutil.Process(pid)) not in found:
                found |= {member, *member.children(recursive=True)}
    return set(filter(_is_alive, found))


def end(leaders: Collection[int]) -> None:
    """Ask the programs and their descendants to stop, then kill those that remain and any that started meanwhile."""
    import psutil

    family = members(leaders)
    for attempt in range(1 + _KILLING_ROUNDS):
        if not family:
            return
        for member in family:
            with contextlib.suppress(psutil.Error):
                if attempt == 0:
                    member.terminate()
                else:
                    member.kill()
        deadline = time.monotonic() + (_GRACE_SECONDS if attempt == 0 else 0.05)
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.01)
        family = {*filter(_is_alive, family), *members(leaders)}


def _session(pid: int) -> int:
    if sys.platform == "win32":
        return pid
    else:  # noqa: RET505 - mypy tells platforms apart only by branches
        return os.getsid(pid)


def _is_alive(member: "psutil.Process") -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    return False
