"""The builder for a target whose own steps fill the install tree.

Each step fills a share of its own, so that one can be skipped while another runs, and none finds a stale file.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.builders.base import BuildContext, Builder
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


@dataclass(frozen=True, kw_only=True)
class Commands(Builder):
    installing: tuple[str, ...] = ()
    """The project's steps that write into {install}. A target that makes only a wheel has none."""

    def steps(self, context: BuildContext) -> list[Step]:
        if not self.installing:
            return []
        summary = f"gather what {', '.join(self.installing)} put into the install folder"
        outputs = (self.spec.install,)
        return [
            Step(id=StepId("install"), action=self._gather, needs=self.installing, summary=summary, outputs=outputs)
        ]

    def _gather(self, job: Job) -> None:
        # A share holds those of the steps before it, less what its step removed.
        superseded = {step for name in self.installing for step in job.before[name].includes}
        shares = [share_of(self.spec, name) for name in self.installing if name not in superseded]
        _merge(shares, empty_folder(self.spec.install))
        if not any(walk(self.spec.install)):
            raise ShipwayError(
                f"{', '.join(self.installing)} put nothing into {{install}}. Have the build copy its files there."
            )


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
