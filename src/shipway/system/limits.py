"""How many processors and how much memory this process may use: the machine's, capped by its cgroups."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def processors(top: Path = Path("/")) -> int:
    """The number of processors that this process may use. `top` is the folder that holds proc/ and sys/."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups(top, "cpu"):
        share = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(share) == 2 and min(share) > 0:
            counts.append(math.ceil(share[0] / share[1]))
    return min(counts)


def memory(top: Path = Path("/")) -> int:
    """The bytes of memory that this process may use. It is not what is free now, which would make two runs differ."""
    import psutil

    files = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [size for group in _control_groups(top, "memory") for name in files for size in _numbers(group / name)]
    return min([psutil.virtual_memory().total, *limits])


def _control_groups(top: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup (v1 or v2) and its parents. A container may see its own as the topmost."""
    with contextlib.suppress(OSError, ValueError):
        for line in os.fsdecode((top / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (top / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in the files, or an empty list where one is missing or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_bytes().split()]
    except (OSError, ValueError):
        return []
