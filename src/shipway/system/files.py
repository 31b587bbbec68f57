"""File operations that are safe to interrupt and work alike on every host."""

import contextlib
import functools
import glob
import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

TEMPORARY_PREFIX = "shipway-tmp-"
"""Marks what a run keeps in the temporary folder for its steps, so that it is not taken for their input."""
STATE_FOLDER = ".shipway"

# Windows refuses to replace a file while another run or a virus scanner has it open.
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0) if os.name == "nt" else ()


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace `path`, so that a reader or a kill finds the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        for pause in _RETRY_SECONDS:
            with contextlib.suppress(PermissionError):
                partial.replace(path)
                return
            time.sleep(pause)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_link(path: Path) -> bool:
    """Whether `path` is a symlink or a Windows junction."""
    try:
        path.readlink()
    except (OSError, ValueError):
        return False
    return True


def remove(path: Path) -> None:
    """Remove a file, link or folder, read-only or not, if it is there. Links are never followed."""
    if is_link(path):
        path.unlink()
    elif path.is_dir():
        try:
            shutil.rmtree(path)
        except PermissionError:
            for folder, folders, files in os.walk(path):
                for each in (Path(folder), *(Path(folder, name) for name in folders + files)):
                    if not is_link(each) and (os.name == "nt" or each.is_dir()):
                        each.chmod(stat.S_IRWXU)
            shutil.rmtree(path)
    elif path.exists():
        if os.name == "nt":
            path.chmod(stat.S_IWRITE)
        path.unlink()


def empty_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


def link_folder(link: Path, target: Path) -> None:
    if sys.platform == "win32":  # A junction needs no privilege, and a symlink does.
        import _winapi

        _winapi.CreateJunction(str(link.parent / target), str(link))
    else:
        link.symlink_to(target, target_is_directory=True)


def copy_files(top: Path, names: Iterable[str], folder: Path) -> None:
    """Copy files and links into `folder`, writable and with their times. Paths that lead through a link are skipped."""
    is_real = functools.cache(lambda parent: parent.resolve() == parent)
    for name in names:
        original, copy = top / name, folder / name
        if not is_real(original.parent) or os.path.lexists(copy) or not (is_link(original) or original.is_file()):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not is_link(original):
            shutil.copy2(original, copy)
            copy.chmod(copy.stat().st_mode | stat.S_IWUSR)
            continue
        target = original.readlink()
        if not (reached := Path(os.path.normpath(original.parent / target))).is_relative_to(top):
            target = reached
        if original.is_dir():
            link_folder(copy, target)
        else:
            copy.symlink_to(target)


def walk(folder: Path, skip: Collection[str] = ()) -> Iterator[str]:
    """The paths of all files and links below `folder`, without following links. `skip` has paths or bare names."""
    pending = [str(folder)]
    while pending:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.path in skip or entry.name in skip:
                    continue
                if entry.is_dir(follow_symlinks=False) and not (os.name == "nt" and is_link(Path(entry.path))):
                    pending.append(entry.path)
                else:
                    yield entry.path


def matching(folder: Path, pattern: str) -> list[Path]:
    """The sorted matches of a glob."""
    return sorted(folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True))  # noqa: PTH207


def ignore_in_git(folder: Path) -> None:
    """Make a folder of generated files that keeps itself out of git."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".gitignore"
    if not path.exists() or not path.stat().st_size:  # A kill or a full disk leaves it empty.
        try:
            path.write_text("*\n", encoding="utf-8")
        except OSError:
            path.unlink(missing_ok=True)
            raise
