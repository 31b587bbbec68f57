"""The `source` step: a private copy of a dep that a target builds, since builds write into their source tree."""

import os
import shutil
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.system import state
from shipway.system.files import is_link, remove


def source_step(dep: str, copy: Path, needs: tuple[str, ...]) -> Step:
    state_file = copy.parent / "state" / ".copied.json"

    def action(job: Job) -> None:
        origin = Path(job.values[f"deps.{dep}"])
        listing = job.hashes.listing(origin, skip=[str(origin / ".git")])
        before = state.load(state_file, dict[str, str])
        if before is None or job.forced:
            remove(copy)
        else:
            for name in before.keys() - listing.keys():
                remove(copy / name)
        state.save(state_file, listing)
        for name in [name for name, digest in listing.items() if job.hashes.entry(str(copy / name)) != digest]:
            remove(copy / name)
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if is_link(origin / name):
                os.symlink((origin / name).readlink(), copy / name)  # noqa: PTH211
            else:
                shutil.copy(origin / name, copy / name)

    def copied(job: Job) -> dict[str, str] | None:
        listing = state.load(state_file, dict[str, str])
        return listing and {str(copy / name): digest for name, digest in listing.items()}

    summary = f"copy {{deps.{dep}}} to {copy}"
    return Step(id=StepId("source"), action=action, needs=needs, summary=summary, tracked_outputs=copied)
