"""Decide how many jobs a run has."""

import os

from shipway.plan.workspace import Workspace
from shipway.project.checks import bytes_in
from shipway.system import limits
from shipway.system.text import size_text


def job_count(workspace: Workspace, target: str) -> tuple[int, str | None]:
    """Return the number of parallel jobs, and a message for the user if memory lowered it."""
    level = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
    wanted = workspace.options.jobs or (int(level) if level.isdecimal() else 0) or limits.processors()
    each, memory = workspace.targets.all[target].memory_per_job, limits.memory()
    fitting = max(memory // (bytes_in(each, "memory-per-job") or 1), 1)
    if wanted <= fitting:
        return wanted, None
    return fitting, (
        f"Jobs are lowered from {wanted} to {fitting}, since there is {size_text(memory)} of memory. "
        f"The target's `memory-per-job` is {each}."
    )
