"""Clone a repository on this machine without applying the user's git settings, hooks or filters."""

import os
import re
import tempfile
from pathlib import Path

from shipway.errors import ShipwayError
from shipway.system import git, process
from shipway.system.text import listed

LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_FILTER = {"clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f", "process": "git-lfs filter-process"}
# These are written into the clone, where they also win over the user's settings when the build itself runs git.
_CONFIG = {"core.autocrlf": "false", "core.abbrev": "auto", "core.attributesFile": os.devnull, "core.longpaths": "true"}


def check_out(original: Path, commit: str | None, folder: Path, *, offline: bool) -> None:
    """Make a self-contained clone with the tags, and check out the commit's files and their LFS content."""
    _clone(original, folder, "--dissociate", *(f"--config={key}={value}" for key, value in _CONFIG.items()))
    if commit:
        _isolated_git(folder, "checkout", "--quiet", "--detach", commit)
        _fill_in_lfs(original, folder, offline)


def mirror_index(original: Path, folder: Path) -> None:
    """Clone the original's HEAD, tags and index into an empty folder, without checking out any file."""
    _clone(original, folder, "--shared")
    if entries := git.ask(original, "ls-files", "-z", "--stage"):
        _isolated_git(folder, "update-index", "-z", "--index-info", text=entries)


def register_submodules(folder: Path) -> None:
    """Make git treat the clones at the submodules' paths as initialised submodules."""
    if (folder / ".gitmodules").is_file():
        git.ask(folder, "submodule", "--quiet", "init")


def _clone(original: Path, folder: Path, *options: str) -> None:
    if git.ask(original, "config", "--get-regexp", r"remote\..*\.promisor"):
        # The diff makes git fetch what a partial clone lacks.
        git.ask(original, "diff", "--shortstat", git.empty_tree(original), "HEAD")
    folder.mkdir(parents=True, exist_ok=True)
    _isolated_git(folder, "clone", "--quiet", "--no-checkout", "--template=", *options, "--", str(original), ".")
    # Copy the origin's URL, the base of relative submodule URLs, and its tagOpt, which tells if tags may be missing.
    stated = git.ask(original, "config", "-z", "--get-regexp", r"^remote\.origin\.(url|tagopt)$")
    for entry in filter(None, (stated or "").split("\0")):
        _isolated_git(folder, "config", *entry.split("\n", 1))


def _fill_in_lfs(original: Path, folder: Path, offline: bool) -> None:
    if not (pointers := _lfs_pointers(folder, git.lfs_files(folder))):
        return
    settings = git.ask(original, "lfs", "env")
    if settings is None or not (objects := re.search(r"(?m)^LocalMediaDir=(.+)", settings)):
        raise ShipwayError(f"{listed(pointers)} is kept in Git LFS, and git-lfs was not found. Install it.")
    if not offline:
        git.ask(original, "lfs", "fetch")
    for key, command in _LFS_FILTER.items():
        _isolated_git(folder, "config", f"filter.lfs.{key}", command)
    _isolated_git(folder, "config", "lfs.storage", str(Path(objects[1]).parent))
    _isolated_git(folder, "lfs", "checkout")
    # The project may have committed a choice of the files that a clone gets.
    choice = {key: git.ask(folder, "config", "--file=.lfsconfig", f"lfs.fetch{key}") for key in ("include", "exclude")}
    wanted = _isolated_git(folder, "lfs", "ls-files", "--name-only", *(f"--{k}={v}" for k, v in choice.items() if v))
    if missing := _lfs_pointers(folder, wanted.splitlines()):
        raise ShipwayError(f"The Git LFS content of {listed(missing)} is not here. Run `git lfs pull` in {original}.")


def _lfs_pointers(folder: Path, names: list[str]) -> list[str]:
    def is_pointer(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(LFS_POINTER)) == LFS_POINTER

    return [name for name in names if (folder / name).is_file() and is_pointer(folder / name)]


def _isolated_git(folder: Path, *arguments: str, text: str | None = None) -> str:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name == "GIT_EXEC_PATH"}
    with tempfile.TemporaryDirectory(prefix="shipway-") as home:
        # Any folder counts as safe, since git has already read the original under the user's own settings.
        Path(home, ".gitconfig").write_text("[safe]\n\tdirectory = *\n", encoding="utf-8")
        variables = {"HOME": home, "XDG_CONFIG_HOME": home, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        answer = process.capture(["git", *arguments], cwd=folder, environment=kept | variables, text=text)
    if answer.code:
        raise ShipwayError(f"`git {arguments[0]}` failed in the copy {folder}:\n{answer.errors.strip()}")
    return answer.output
