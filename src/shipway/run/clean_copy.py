"""Open the project in a private copy of its sources, with empty build folders, for a release or a bundle.

The copy lies outside the project, since many tools look for their settings in every folder above their own.
"""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from shipway.deps.steps import initialise_submodules
from shipway.errors import ShipwayError, UsageError
from shipway.plan import snapshot
from shipway.plan.origin import Origin
from shipway.plan.snapshot import Snapshot
from shipway.plan.targets import Targets
from shipway.plan.workspace import Workspace
from shipway.project.lock import Lock
from shipway.settings import load_project
from shipway.system import git, process
from shipway.system.files import remove
from shipway.system.hashes import digest_of
from shipway.system.processes.survivors import keeping_list


def snapshot_of(workspace: Workspace) -> Snapshot:
    generated = [*workspace.generated, *workspace.targets.preset_folders]
    if top := workspace.fetcher.repository:
        return snapshot.of_repository(top, generated)
    return snapshot.of_folders(_source_folders(workspace), generated)


@contextlib.contextmanager
def clean_copy(workspace: Workspace) -> Iterator[Workspace]:
    fetcher = workspace.fetcher
    if fetcher.repository:
        initialise_submodules(fetcher.repository, fetcher, _run_git)
    taken = snapshot_of(workspace)
    with _private_folder(workspace, taken.top) as folder:
        top = folder / (taken.top.name or "sources")
        taken.copy_to(top, offline=fetcher.offline)
        origin = Origin(
            root=workspace.project.root,
            snapshot=taken,
            copy=top,
            sources=taken.digest(top),
            generated=[*workspace.generated, *workspace.targets.preset_folders],
        )
        try:
            yield _opened(workspace, origin)
        except UsageError as error:
            cause = origin.likely_cause(str(error), only_if_named=True)
            raise UsageError(f"{error}\n{cause}" if cause else str(error)) from None


def _opened(workspace: Workspace, origin: Origin) -> Workspace:
    working = workspace.project
    root = origin.copy / working.root.relative_to(origin.snapshot.top)
    if (working.root / working.file).is_file() and not (root / working.file).is_file():
        raise UsageError(f"The clean copy has no {working.file}.")
    project = load_project(root, workspace.options.set)
    fetcher = dataclasses.replace(
        workspace.fetcher,
        root=root,
        lock=Lock(root),
        repository=origin.copy if workspace.fetcher.repository else None,
        working_root=working.root,
    )
    targets = Targets(project, workspace.targets.host, within=origin.copy)
    copy = Workspace(project, targets, fetcher, workspace.options, origin)
    for folder in _source_folders(copy):
        if not folder.is_relative_to(origin.copy):
            raise ShipwayError(
                f"The settings name sources in {folder.name}, outside {origin.snapshot.top} or by an absolute path. "
                "Give a relative path within the repository, or make them a submodule or a dep."
            )
    return copy


def _source_folders(workspace: Workspace) -> set[Path]:
    project, targets = workspace.project, workspace.targets
    named = [folder for package in project.settings.packages.values() for folder in package.source_folders]
    folders = {project.root, project.source, *map(targets.presets_folder, project.settings.targets.values())}
    return folders | {Path(os.path.normpath(project.root / folder)) for folder in named}


@contextlib.contextmanager
def _private_folder(workspace: Workspace, top: Path) -> Iterator[Path]:
    """Provide a folder for the copy, if possible the same each time, since a bundle's tests may embed its path."""
    store = workspace.fetcher.store
    if store.writable.is_relative_to(top):
        folder = Path(tempfile.mkdtemp(prefix="shipway-")).resolve()
        try:
            yield folder
        finally:
            remove(folder)
        return
    name = f"checkouts/{digest_of(str(workspace.project.root), sorted(workspace.options.target))[:12]}"
    folder = store.writable / name
    with store.using(name), keeping_list(folder.with_suffix(".programs"), folder):
        remove(folder)
        try:
            yield folder
        finally:
            remove(folder)


def _run_git(arguments: Sequence[str], folder: Path, remedy: str) -> None:
    answer = process.capture(arguments, cwd=folder, environment=git.git_environment())
    if answer.code:
        raise ShipwayError(f"{answer.errors.strip()}\n{remedy}")
