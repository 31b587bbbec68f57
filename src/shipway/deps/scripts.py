"""Run the project's own environment scripts, and keep what they set."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipway.deps.sourcing import changes, source
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError
from shipway.project.target_spec import TargetSpec
from shipway.system.processes.batch import is_batch


def scripts_step(spec: TargetSpec, scripts: Sequence[Sequence[str]], needs: tuple[str, ...]) -> Step | None:
    """Plan the step that sources the scripts. It is never cached: they may read anything, and may set secrets."""
    windows = spec.host.os == "windows"
    chosen = [entry for entry in scripts if is_batch(entry[0]) == windows]
    if not chosen:
        return None

    def action(job: Job) -> None:
        environment = dict(job.environment)
        for entry in chosen:
            name, *arguments = map(job.fill, entry)
            path = Path(os.path.normpath(spec.root / name))
            if not path.is_file():
                raise ShipwayError(
                    f"The environment script {name} does not exist. "
                    'Correct `env-scripts`, where a script and its arguments are a list, like [["env.sh", "x64"]].'
                )
            remedy = "Run it by hand to see why."
            sourced = source(path, arguments, cwd=spec.root, environment=environment, name=name, remedy=remedy)
            # Only the differences, since a shell adds and drops variables of its own.
            touched = changes(sourced.before, sourced.after).names
            job.note(f"{name} changed {', '.join(touched) or 'no variable'}.")
            environment = {key: value for key, value in environment.items() if key not in touched}
            environment |= {key: sourced.after[key] for key in touched if key in sourced.after}
        exports = changes(job.environment, environment)
        job.result.exports = msgspec.structs.replace(exports, ambient=True)

    listed = "; ".join(" ".join(shlex.quote(word) if " " in word else word for word in entry) for entry in chosen)
    return Step(
        id=StepId("fetch", "env.scripts"),
        role="setup",
        always=True,
        action=action,
        needs=needs,
        summary=f"{'call' if windows else 'source'} {listed}, and keep the variables",
        config={"scripts": chosen},
    )
