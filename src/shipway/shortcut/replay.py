"""Do what a run that skips every step would do, without planning it again."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from shipway.shortcut import facts
from shipway.system.files import STATE_FOLDER, write_atomically
from shipway.system.locks import Busy, locked

PREFIX = ".shortcut-"


class Rerun(TypedDict):
    files: dict[str, str]
    """What it writes into the target's folder."""
    touched: list[str]
    """The cache's records of last use."""
    text: str


def file_name(arguments: Sequence[str]) -> str:
    """Differs with all that decides what is printed, and how."""
    size = None
    with contextlib.suppress(OSError, ValueError):
        size = os.get_terminal_size(sys.stdout.fileno()).columns
    way = list(arguments), str(Path.cwd()), sys.stdout.isatty(), sys.stdout.encoding, size
    return PREFIX + facts.digest(ascii(way).encode())[:16]


def run_lock(folder: Path) -> Path:
    """Two runs of the target that has this folder take turns."""
    return folder.with_name(f".{folder.name}.running")


def replay(arguments: Sequence[str]) -> str | None:
    """What to print, if that is all that is left to do."""
    if not facts.IS_AVAILABLE:
        return None
    # Whatever is wrong, the ordinary way will tell it.
    with contextlib.suppress(OSError, Busy):
        for path in _records(file_name(arguments)):
            folder = path.parents[1]
            with locked(run_lock(folder), wait=False):
                rerun: Rerun | None = facts.recall(path)
                if rerun is None:
                    continue
                for name, text in rerun["files"].items():
                    write_atomically(folder / name, text.encode())
                for touched in rerun["touched"]:
                    os.utime(touched)
                return rerun["text"]
    return None


def _records(name: str) -> list[Path]:
    here = Path.cwd()
    states = (folder / STATE_FOLDER for folder in (here, *here.parents))
    nearest = next(filter(Path.is_dir, states), None)
    return list(filter(Path.is_file, (each / "state" / name for each in nearest.iterdir()))) if nearest else []
