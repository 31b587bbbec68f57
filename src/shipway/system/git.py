"""Questions to git about a checkout. A project need not be one, and git need not be installed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shipway.system import process

# Set inside git hooks, where they would point every command at the hook's repository.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATORS}
    return inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


def ask(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None when it fails or is missing."""
    if not folder.is_dir():
        return None
    try:
        answer = process.capture(["git", *arguments], cwd=folder, environment=git_environment())
    except process.ProgramMissing:
        return None
    return answer.output.removesuffix("\n") if answer.code == 0 else None


def visible_files(folder: Path) -> Iterator[str] | None:
    """The paths below `folder` that git does not ignore, or None where git does not look after it.

    A submodule or a nested repository is listed as its folder.
    """
    listing = ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    # An empty list is also what a folder gets that some outer repository ignores whole.
    if not listing or listing == "./\0":
        return None
    return (name[0].rstrip("/") for name in re.finditer("[^\0]+", listing))


def tracked_files(folder: Path) -> list[str]:
    return [name for name in (ask(folder, "ls-files", "-z") or "").split("\0") if name]


def lfs_files(folder: Path) -> list[str]:
    """The tracked files whose content is kept in Git LFS."""
    return [name for name in (ask(folder, "ls-files", "-z", ":(attr:filter=lfs)") or "").split("\0") if name]


def commit_and_time(folder: Path) -> tuple[str, str] | None:
    answer = (ask(folder, "log", "-1", "--no-show-signature", "--format=%H %ct") or "").split()
    return (answer[0], answer[1]) if len(answer) == 2 else None


def ignored(folder: Path, paths: list[Path]) -> list[str]:
    """Those of the paths below `folder` that git ignores, relative to it."""
    listing = (
        ask(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") if paths else ""
    )
    entries = set((listing or "").split("\0")) - {""}
    folders = tuple(entry for entry in entries if entry.endswith("/") and entry != "./")
    names = (path.relative_to(folder).as_posix() for path in paths)
    return sorted(name for name in names if name in entries or name.startswith(folders))


def commit_and_dirty(folder: Path, but: tuple[str, ...] = ()) -> tuple[str | None, bool]:
    """`but` are paths whose changes do not count."""
    left_out = [f":(exclude){name}" for name in but]
    lines = (ask(folder, "status", "--porcelain=v2", "--branch", "--", ".", *left_out) or "").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)
    # nox and invoke leave these before Shipway starts.
    changes = [line for line in lines if not re.fullmatch(r"# .*|\? (.*/)?(__pycache__|\.nox)/", line)]
    return None if commit == "(initial)" else commit, bool(changes)
