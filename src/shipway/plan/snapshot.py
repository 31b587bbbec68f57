"""What a clean copy of the project holds: the commit with any changes to it, or without git the files themselves."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipway.engine.sources import Sources, is_a_tools_folder
from shipway.errors import UsageError
from shipway.system import cloning, git
from shipway.system.files import copy_files, is_link, remove, walk
from shipway.system.hashes import Hashes, digest_of

# nox, invoke and Shipway leave these before any release starts.
_LEFT_BY_TOOLS = {"__pycache__", ".nox", ".shipway"}


@dataclass(frozen=True)
class _Repository:
    path: Path
    commit: str | None
    description: str
    """What `git describe` says, which a build may embed and a new tag changes."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    top: Path
    repositories: Sequence[_Repository] = ()
    """The project's repository, then those of its submodules."""
    changes: Sequence[str] = ()
    """The paths that differ from the commit, relative to `top`."""
    files: Sequence[str] = ()
    """The files to copy from the working folder, or to remove because they are gone there."""

    @property
    def commit(self) -> str | None:
        return self.repositories[0].commit if self.repositories else None

    def digest(self, folder: Path | None = None) -> str:
        """Hash all the sources, including the lock. If `folder` is given, the files are read in that copy."""
        hashes, top = Hashes(), folder or self.top
        # Without the execute bit, which Windows does not have.
        contents = [(name, hashes.entry(str(top / name)).removesuffix("+x")) for name in self.files]
        return digest_of([(each.commit, each.description) for each in self.repositories], contents)

    def copy_to(self, folder: Path, *, offline: bool) -> None:
        folder.mkdir(parents=True)
        for repository in self.repositories:
            place = folder / repository.path.relative_to(self.top)
            remove(place)
            cloning.check_out(repository.path, repository.commit, place, offline=offline)
            cloning.register_submodules(place)
        # In this order, a link is gone before any path that would lead through it.
        for name in self.files if self.repositories else ():
            remove(folder / name)
        copy_files(self.top, self.files, folder)
        for link in filter(is_link, map(Path, walk(folder, skip=[".git"]))):
            if (target := link.readlink()).is_relative_to(self.top):  # It would lead back into the user's folder.
                link.unlink()
                link.symlink_to(folder / target.relative_to(self.top))

    def ignored(self, generated: Collection[Path]) -> list[str]:
        """What the working folder has and the copy lacks, less what tools and builds have made."""
        paths = [each.path / name for each in self.repositories for name in git.ignored(each.path)]
        made = {*generated, *(path for path in paths if is_a_tools_folder(path))}
        around = {folder for path in generated for folder in path.parents}
        own = (path for path in paths if path not in around and made.isdisjoint((path, *path.parents)))
        return [path.relative_to(self.top).as_posix() for path in own]


def of_repository(top: Path, generated: Collection[Path]) -> Snapshot:
    """Snapshot a repository. Changes that git hides are left out, so a clean snapshot is exactly the commit."""
    repositories = list(map(_described, git.with_submodules(top)))
    changes: list[Path] = []
    files: list[Path] = []
    cloned = {each.path for each in repositories}
    for repository in repositories:
        for name, is_untracked in git.changes(repository.path).items():
            path = repository.path / name
            is_generated = _LEFT_BY_TOOLS.intersection(name.split("/")) or any(map(path.is_relative_to, generated))
            if is_untracked and is_generated:
                continue
            changes.append(path)
            is_nested_repository = is_untracked and path.is_dir() and not is_link(path)
            if path not in cloned:
                files += map(Path, walk(path)) if is_nested_repository else [path]

    def relative(paths: list[Path]) -> list[str]:
        return sorted(path.relative_to(top).as_posix() for path in paths)

    return Snapshot(top=top, repositories=repositories, changes=relative(changes), files=relative(files))


def of_folders(folders: Collection[Path], generated: Collection[Path]) -> Snapshot:
    """Snapshot the source folders of a project that has no repository."""
    for folder in folders:
        if os.path.lexists(folder / ".git") and git.ask(folder, "--version") is None:
            raise UsageError(f"{folder} is a git checkout, and git was not found. Install it.")
    top = Path(os.path.commonpath(list(folders)))
    sources = Sources(top, generated, (), Hashes())
    paths = {folder / name for folder in folders for name in sources.names_in(folder)}
    # It may be a tarball within another repository, and just as well a new project that was never committed.
    untracked = [f"{folder.name}/" for folder in sorted(folders) if git.visible_files(folder)]
    return Snapshot(top=top, changes=untracked, files=sorted(path.relative_to(top).as_posix() for path in paths))


def _described(top: Path) -> _Repository:
    commit = git.ask(top, "rev-parse", "--verify", "--quiet", "HEAD")
    described = [git.ask(top, "describe", "--always", "--abbrev=40", *options) for options in ([], ["--tags"])]
    return _Repository(top, commit, f"{described} {git.ask(top, 'tag', '--no-column', '--points-at', 'HEAD')}")
