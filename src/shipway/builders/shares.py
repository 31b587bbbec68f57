"""The shares of the install tree that a project's own steps fill.

Each step has its own, so that one can be skipped while another runs, and none finds a stale file.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from shipway.engine.step_spec import file_name
from shipway.project.target_spec import TargetSpec
from shipway.system.files import empty_folder, remove, walk


def share_of(spec: TargetSpec, step: str) -> Path:
    return spec.folder / "outputs" / f"{file_name(step)}.install"


def start_share(spec: TargetSpec, step: str, earlier: Sequence[str]) -> None:
    """Reset a step's share of the install tree to what the steps before it installed."""
    merge([share_of(spec, each) for each in earlier], empty_folder(share_of(spec, step)))


def merge(shares: Sequence[Path], folder: Path) -> None:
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
