"""The install tree of a target that the project's own steps build.

Each step fills a share of its own, so that one can be skipped while another runs, and none finds a stale file.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId, file_name
from shipway.errors import ShipwayError
from shipway.project.target_spec import TargetSpec
from shipway.system.files import empty_folder, remove, walk


def share_of(spec: TargetSpec, step: str) -> Path:
    return spec.folder / "outputs" / f"{file_name(step)}.install"


def start_share(spec: TargetSpec, step: str, earlier: Sequence[str]) -> None:
    """Reset a step's share of the install tree to what the steps before it installed."""
    _merge([share_of(spec, each) for each in earlier], empty_folder(share_of(spec, step)))


def gathering_step(spec: TargetSpec, builders: Sequence[str]) -> Step:
    def action(job: Job) -> None:
        # A share holds those of the steps before it, less what its step removed.
        superseded = {step for name in builders for step in job.before[name].values.get("holds", "").split()}
        _merge([share_of(spec, name) for name in builders if name not in superseded], empty_folder(spec.install))
        if not any(walk(spec.install)):
            raise ShipwayError(
                f"{', '.join(builders)} put nothing into {{install}}. Have the build copy its files there."
            )

    summary = f"gather what {', '.join(builders)} put into the install folder"
    return Step(id=StepId("install"), action=action, needs=tuple(builders), summary=summary, outputs=(spec.install,))


def _merge(shares: Sequence[Path], folder: Path) -> None:
    """Copy the shares into one folder. An absolute link, such as Bazel leaves, becomes a copy of its target."""
    for share in shares:
        for path in map(Path, walk(share)):
            copy = folder / path.relative_to(share)
            copy.parent.mkdir(parents=True, exist_ok=True)
            remove(copy)
            if path.is_symlink() and not path.readlink().is_absolute():
                copy.symlink_to(path.readlink())
            elif path.is_dir():
                shutil.copytree(path, copy)
            else:
                shutil.copy(path, copy)
                copy.chmod(copy.stat().st_mode | 0o200)
