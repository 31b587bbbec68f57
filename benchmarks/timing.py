"""Time commands, and keep the samples."""

import contextlib
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

_POLL_SECONDS = 0.02
_POLLS_PER_SEARCH = 10  # A search for children reads all of /proc, which would slow the command.
# How shipway.system.child_python starts its children, and how each observed command's supervisor is started.
_OWN_CHILD = re.compile(r"sys\.path\[:\] = json\.loads|shipway\.engine\.observing\.supervisor")


class Samples:
    def __init__(self, environment: Mapping[str, str], log: Path) -> None:
        self.environment = dict(environment)
        self.log = log
        self.seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.megabytes: dict[tuple[str, str], float] = defaultdict(float)
        """The most that the command held, with the children that run Shipway's own code."""

    def run(self, command: Sequence[str | Path], folder: Path, **variables: str) -> tuple[float, float]:
        """Seconds and megabytes. A command that fails ends the benchmark, since its time would mean nothing."""
        peak, ended = [0.0], threading.Event()
        environment = {**self.environment, **variables}
        with self.log.open("wb") as log:
            began = time.perf_counter()
            with subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
                threading.Thread(target=_watch, args=(process.pid, peak, ended), daemon=True).start()
            seconds = time.perf_counter() - began
        ended.set()
        if process.returncode:
            sys.exit(
                f"{self.log.read_text(errors='replace')[-3000:]}\n`{' '.join(map(str, command))}` failed in {folder}."
            )
        return seconds, peak[0]

    def take(self, case: str, who: str, command: Sequence[str | Path], folder: Path, **variables: str) -> None:
        seconds, megabytes = self.run(command, folder, **variables)
        self.seconds[case, who].append(seconds)
        self.megabytes[case, who] = max(self.megabytes[case, who], megabytes)
        print(f"{case}, {who}: {seconds:.2f} s", file=sys.stderr, flush=True)

    def median(self, case: str, who: str) -> float | None:
        found = self.seconds.get((case, who))
        return statistics.median(found) if found else None


def _watch(pid: int, peak: list[float], ended: threading.Event) -> None:
    """Poll, since the system's count at a process's end would be that of the biggest compiler below it."""
    children: list[psutil.Process] = []
    polls = 0
    while not ended.wait(_POLL_SECONDS):
        polls += 1
        with contextlib.suppress(OSError, psutil.Error):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                peak[0] = max(peak[0], int(found[1]) * 1024 / 1e6)
            process = psutil.Process(pid)
            if polls % _POLLS_PER_SEARCH == 0:
                children = [each for each in process.children() if _OWN_CHILD.search(" ".join(each.cmdline()))]
            children = [each for each in children if each.is_running()]
            peak[0] = max(peak[0], sum(each.memory_info().rss for each in (process, *children)) / 1e6)
