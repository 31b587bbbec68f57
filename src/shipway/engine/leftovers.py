"""Keep track of what tests create in the build folder, since a clean run would not find it there."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from shipway.engine.job import Job
from shipway.system import access, state
from shipway.system.hashes import FOLDER
from shipway.system.reads import collecting
from shipway.system.removal import remove_made

_SUFFIX = ".leftovers"


@contextlib.contextmanager
def without_leftovers(job: Job) -> Iterator[None]:
    """Remove what the step was seen to create last time, and record what it creates during the block."""
    record = job.folder / "state" / f"{job.step.file_name}{_SUFFIX}"
    with collecting(None):
        _remove(record)
    try:
        yield
    finally:
        with collecting(None):
            created = (path for path, use in job.observation.accesses.items() if access.is_created(use))
            left = (path for path in created if job.inputs.is_in_build(path) and os.path.lexists(path))
            state.save(record, {path: job.hashes.entry(path) for path in left})


def remove_all_leftovers(folder: Path) -> None:
    for record in folder.glob(f"state/*{_SUFFIX}"):
        _remove(record)


def _remove(record: Path) -> None:
    left = state.load(record, dict[str, str]) or {}
    remove_made(left, made_folders=[path for path in left if left[path] == FOLDER], prune=True)
