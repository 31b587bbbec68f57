"""Give the outcome of a run that would skip every step, from the list of file stamps that the last run left."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipway.engine import stamps
from shipway.formats.report import Report, write_report
from shipway.output.display import choose_display
from shipway.system.files import STATE_FOLDER, write_atomically
from shipway.system.hashes import digest_of
from shipway.system.locks import Busy, locked

PREFIX = ".stamps-"


class Rerun(msgspec.Struct):
    folder: str
    """The target's state folder."""
    title: str
    warning: str | None
    report: Report
    page: str


class Replay(msgspec.Struct):
    reruns: list[Rerun]
    used: list[str]
    """The cache's files whose time says when an entry was last used."""


def record_name(arguments: Sequence[str]) -> str:
    return PREFIX + digest_of(list(arguments), str(Path.cwd()))[:16]


def run_lock(folder: Path) -> Path:
    """Two runs of the target that has this folder take turns."""
    return folder.with_name(f".{folder.name}.running")


def replay(arguments: Sequence[str]) -> bool:
    """Write and show the outcome of this command line, if its stamps still hold. Return whether they did."""
    here = Path.cwd()
    states = next(filter(Path.is_dir, (folder / STATE_FOLDER for folder in (here, *here.parents))), None)
    # Whatever is wrong, the ordinary run will tell it.
    with contextlib.suppress(OSError, Busy):
        for record in states.glob(f"*/state/{record_name(arguments)}") if states else ():
            with contextlib.ExitStack() as locks:
                locks.enter_context(locked(run_lock(record.parents[1]), wait=False))
                if answer := stamps.recall(record):
                    found = msgspec.convert(answer, Replay)
                    for other in found.reruns[1:]:
                        locks.enter_context(locked(run_lock(Path(other.folder)), wait=False))
                    for path in found.used:
                        os.utime(path)
                    for rerun in found.reruns:
                        _repeat(rerun, Path(rerun.folder))
                    return True
    return False


def _repeat(rerun: Rerun, folder: Path) -> None:
    write_report(rerun.report, folder / "report.json")
    write_atomically(folder / "report.html", rerun.page.encode())
    display = choose_display(folder.parents[1], verbose=False)
    display.begin(rerun.title)
    if rerun.warning:
        display.say(rerun.warning)
    for step in rerun.report.steps:
        display.finished(step)
    display.end()
    display.summary(rerun.report, folder / "report.html")
