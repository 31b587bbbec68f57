"""The `source` step: a private copy of a dep that a target builds, since builds write into their source tree."""

import os
import shutil
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.system import state
from shipway.system.files import is_link, remove
from shipway.system.hashes import digest_of


def source_step(dep: str, copy: Path, needs: tuple[str, ...]) -> Step:
    state_file = copy.parent / "state" / ".copied.json"

    def differing(job: Job, listing: dict[str, str]) -> list[str]:
        return [name for name, digest in listing.items() if job.hashes.entry(str(copy / name)) != digest]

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
        for name in differing(job, listing):
            remove(copy / name)
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if is_link(origin / name):
                os.symlink((origin / name).readlink(), copy / name)  # noqa: PTH211
            else:
                shutil.copy(origin / name, copy / name)
        job.result.digest = digest_of(listing)

    def intact(job: Job) -> bool:
        listing = state.load(state_file, dict[str, str])
        return listing is not None and not differing(job, listing)

    return Step(
        id=StepId("source"), action=action, needs=needs, summary=f"copy {{deps.{dep}}} to {copy}", intact=intact
    )
