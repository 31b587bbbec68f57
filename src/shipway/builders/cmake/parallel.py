"""Give a build tool its share of the run's jobs."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from shipway.builders.cmake.core import read_cache
from shipway.engine.executor import HOST
from shipway.engine.job import Job

LEVEL = "CMAKE_BUILD_PARALLEL_LEVEL"
VARIABLES = (LEVEL, "MAKEFLAGS")
_FIRST_JOBSERVER_CLIENT = (1, 13)


@contextlib.contextmanager
def sharing_jobs(job: Job, tool: str | None, *, is_long: bool = False, most: int | None = None) -> Iterator[int | None]:
    """Keep `cmake --build` to its share of the run's jobs. `tool` is the program that it will start, if known.

    Gives the number of jobs, or None where the tool borrows them as it goes. `most` is a preset's own limit.
    """
    before = {name: job.environment.pop(name, None) for name in VARIABLES}
    try:
        if (flags := job.jobserver.make_flags) and not most and _can_use_jobserver(job, tool):
            job.environment["MAKEFLAGS"] = f"{before['MAKEFLAGS'] or ''} {flags}".strip()
            yield None
        else:
            with job.jobserver.lending(min(most or job.jobserver.size, job.jobserver.size), insist=is_long) as count:
                job.environment |= {name: value for name, value in before.items() if value} | {LEVEL: str(count)}
                yield count
    finally:
        for name, value in before.items():
            job.environment.pop(name, None)
            if value is not None:
                job.environment[name] = value


def tool_in(build: Path) -> str | None:
    return read_cache(build).get("CMAKE_MAKE_PROGRAM")


def _can_use_jobserver(job: Job, tool: str | None) -> bool:
    # A container cannot reach the jobserver's pipe.
    if job.executor is not HOST:
        return False
    if not tool or "ninja" not in tool or not HOST.find_program(tool, job.environment, job.folder):
        return False
    version = re.findall(r"\d+", job.ask(tool, "--version", cwd=job.folder).output)
    return tuple(map(int, version[:2])) >= _FIRST_JOBSERVER_CLIENT
