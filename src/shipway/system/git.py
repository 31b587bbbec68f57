"""Questions to git about a checkout. A project need not be one, and git need not be installed."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shipway.errors import UsageError
from shipway.system import process

# git sets these inside hooks, where they would point every command at the hook's repository.
LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_STATE = ("HEAD", "index", "refs", "reftable", "packed-refs", "shallow", "config", "info/exclude", "info/attributes")


def git_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in LOCATORS}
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


def repository_of(root: Path, source: Path) -> Path | None:
    """The top of the project's repository. An enclosing repository that tracks none of its files does not count."""
    nearest = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
    if nearest is None:
        return None
    top = ask(root, "rev-parse", "--show-toplevel")
    if top is None or Path(top).resolve() != nearest:
        _require_readable(nearest)
    if not top:
        return None
    found = Path(top).resolve()
    inside = [folder for folder in (root, source) if folder.is_relative_to(found)]
    is_own = found in inside or any(ask(each, "ls-tree", "HEAD") or ask(each, "ls-files") for each in inside)
    return found if is_own else None


def _require_readable(top: Path) -> None:
    if not (top / ".git").is_file() and not os.path.lexists(top / ".git/objects") and os.access(top / ".git", os.X_OK):
        return  # This .git is a stray folder, not a repository.
    environment = git_environment() | {"GIT_CEILING_DIRECTORIES": str(top.parent)}
    try:
        answer = process.capture(["git", "rev-parse", "--git-dir"], cwd=top, environment=environment)
    except process.ProgramMissing:
        return
    if answer.code:
        raise UsageError(f"git cannot read {top}, so the commit and the version are unknown:\n{answer.errors.strip()}")


def empty_tree(folder: Path) -> str:
    return ask(folder, "hash-object", "-t", "tree", "--stdin") or ""


def with_submodules(top: Path) -> Iterator[Path]:
    """The repository, then each submodule that is checked out, at any depth."""
    yield top
    entries = (ask(top, "ls-files", "-z", "--stage") or "").split("\0")
    for path in dict.fromkeys(top / entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")):
        if path != top and os.path.lexists(path / ".git"):
            yield from with_submodules(path)


def changes(top: Path) -> dict[str, bool]:
    """The paths that differ from the commit, each with whether it is untracked. Submodules count by their commit."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=dirty", "--no-renames")
    answer = process.capture(["git", "status", *options], cwd=top, environment=git_environment())
    if answer.code:
        raise UsageError(f"git cannot read {top}, so its changes are unknown:\n{answer.errors.strip()}")
    return {entry[3:].rstrip("/"): entry.startswith("??") for entry in answer.output.split("\0") if entry}


def text_at(folder: Path, commit: str, name: str) -> str | None:
    """The text of the file `name` in `folder`, as the commit has it."""
    return ask(folder, "cat-file", "blob", f"{commit}:./{name}")


def has_commit(folder: Path, commit: str | None) -> bool:
    return (
        bool(re.fullmatch(r"[0-9a-f]{40,64}", commit or "")) and ask(folder, "cat-file", "-t", str(commit)) == "commit"
    )


def visible_files(folder: Path) -> Iterator[str] | None:
    """The paths below `folder` that git does not ignore, or None where git does not look after it.

    A submodule or a nested repository is listed as its folder.
    """
    listing = ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    # A folder that some outer repository ignores whole also gets an empty list.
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


def ignored(folder: Path) -> list[str]:
    """The files below `folder` that git ignores. A folder that is ignored whole is listed as one."""
    listing = ask(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [name.rstrip("/") for name in (listing or "").split("\0") if name]


def commit_and_dirty(folder: Path, but: tuple[str, ...] = ()) -> tuple[str | None, bool]:
    """The current commit, and whether `folder` has changes outside the paths in `but`."""
    left_out = [f":(exclude){name}" for name in but]
    lines = (ask(folder, "status", "--porcelain=v2", "--branch", "--", ".", *left_out) or "").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)
    # nox and invoke leave these before Shipway starts.
    changes = [line for line in lines if not re.fullmatch(r"# .*|\? (.*/)?(__pycache__|\.nox)/", line)]
    return None if commit == "(initial)" else commit, bool(changes)


def ignored_among(folder: Path, names: Iterable[str]) -> set[str]:
    """Those of the paths, relative to `folder`, that a rule of git ignores."""
    try:
        command, text = ["git", "check-ignore", "-z", "--stdin"], "\0".join(names)
        return set(process.capture(command, cwd=folder, environment=git_environment(), text=text).output.split("\0"))
    except process.ProgramMissing:
        return set()


def state_files(folder: Path) -> Iterator[str]:
    """The files and folders, present or not, on which git's answers about `folder` depend, besides its sources."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    yield from map(str, (Path.home() / ".gitconfig", *(home / name for name in ("config", "ignore", "attributes"))))
    for above in (folder, *folder.parents):
        yield from (str(above / name) for name in (".git/HEAD", ".gitignore", ".gitattributes", ".gitmodules"))
    for repository in with_submodules(folder):
        asked = [word for name in _STATE for word in ("--git-path", name)]
        for path in (repository / line for line in (ask(repository, "rev-parse", *asked) or "").splitlines()):
            yield str(path)
            yield from (each + os.sep for each, _, _ in os.walk(path))  # A ref is changed by renaming a file.
        fields = (ask(repository, "config", "-z", "--list", "--show-origin") or "").split("\0")
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            yield from [str(repository / origin[5:])] if origin.startswith("file:") else ()
            if setting.startswith(("core.excludesfile\n", "core.attributesfile\n")):
                yield os.path.expanduser(setting.partition("\n")[2])  # noqa: PTH111
