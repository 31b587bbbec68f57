"""Remove files outside Shipway's own folders: in a build folder, among the sources, in dist/ or in a bundle."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from shipway.system import git
from shipway.system.files import is_link, remove
from shipway.system.hashes import Hashes

ANY_CONTENT = "any content"
"""This stands in for the hash of a file that a build tool owns and rewrites as it likes."""


def remove_made(made: Mapping[str, str], *, made_folders: Collection[str] = (), prune: bool = False) -> None:
    """Remove the `made` files that are unchanged and untracked. No other function removes files in these places.

    `made` maps each path to its `Hashes.entry` at the time when it was made.
    `made_folders` are the folders that were made with them. With `prune`, those go too once they are empty.
    """
    for path in removable(made, made_folders):
        remove(Path(path))
    if prune:
        for folder in sorted(made_folders, reverse=True):
            with contextlib.suppress(OSError):
                Path(folder).rmdir()


def removable(made: Mapping[str, str], made_folders: Collection[str] = ()) -> set[str]:
    """The `made` files that are still as they were made, and that neither git nor a submodule tracks."""
    hashes = Hashes()
    present = (path for path in made if is_link(Path(path)) or os.path.isfile(path))  # noqa: PTH113
    unchanged = {path for path in present if made[path] == ANY_CONTENT or _is_same(hashes.entry(path), made[path])}
    return unchanged - set(_tracked(unchanged, made_folders))


def _is_same(found: str, recorded: str) -> bool:
    return found.removesuffix("+x") == recorded.removesuffix("+x")


def _tracked(paths: Collection[str], made_folders: Collection[str]) -> Iterator[str]:
    """The paths that git tracks in their nearest repository. One that the build itself cloned does not count."""

    @functools.cache
    def repository_of(folder: Path) -> Path | None:
        if os.path.lexists(folder / ".git") and str(folder / ".git") not in made_folders:
            return folder
        return repository_of(folder.parent) if folder.parent != folder else None

    real_folder = functools.cache(os.path.realpath)
    groups: dict[Path, dict[str, str]] = {}
    for path in paths:
        folder, name = os.path.split(path)
        if repository := repository_of(Path(real_folder(folder))):
            groups.setdefault(repository, {})[os.path.join(real_folder(folder), name)] = path  # noqa: PTH118
    for group in groups.values():
        common = Path(os.path.commonpath([os.path.dirname(path) for path in group]))  # noqa: PTH120
        tracked = (os.path.normpath(common / name) for name in git.tracked_files(common))
        yield from (group[path] for path in tracked if path in group)
