"""Content hashes of files, remembered for as long as a file provably has not changed."""

import hashlib
import os
import stat
import time
import zlib
from collections.abc import Collection
from pathlib import Path

from shipway.system import state
from shipway.system.files import walk
from shipway.system.reads import note_read

MISSING = "missing"
FOLDER = "folder"

# Windows has no change time that an editor cannot set back, so only big files are trusted by their times there.
TRUSTED_SIZE = 16 << 20 if os.name == "nt" else 0
TICK_NS = 20_000_000
"""The resolution of file times, on a file system that keeps fractions of a second."""
_PIECE = 1 << 18
_SPARE_RECORDS = 20_000

Signature = tuple[int, int, int, int]


def digest_of(*values: object) -> str:
    """A hash of plain data. Text need not be valid Unicode, since file names and variables need not be."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def sha256_of(path: str | Path) -> str:
    """Called for every file of a tree, where a Path, a buffer and `hashlib.file_digest` cost more than the hash."""
    total = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while piece := file.read(_PIECE):
            total.update(piece)
    return total.hexdigest()


def checksum_of(path: Path, algorithm: str) -> str:
    """The hash by the algorithm that another tool asks for, which may be a broken one."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def crc32_of(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            total = zlib.crc32(piece, total)
    return total


def signature(path: str) -> Signature | None:
    """Changes whenever the file is written, replaced or has its mode changed."""
    note_read(path)
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def touched_since(path: str, moment_ns: int, follow: bool = True) -> bool:
    """Whether the file was written after the moment, whatever modification time it was given."""
    try:
        status = os.stat(path, follow_symlinks=follow)  # noqa: PTH116
    except OSError:
        return False
    return (status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns) >= moment_ns


def is_settled(status: os.stat_result, moment_ns: int) -> bool:
    """Whether any write after the moment changes the file's times: the file system's clock has ticked in between."""
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    return changed + (2_000_000_000 if changed % 1_000_000 == 0 else TICK_NS) <= moment_ns


class Hashes:
    def __init__(self, state_file: Path | None = None, machine: tuple[Path, Path] | None = None) -> None:
        """`machine` is a project's folder, and a file for the hashes outside it, which other checkouts use too."""
        self._state_file, self._machine = state_file, machine
        self._saved: dict[str, str] = {}
        """The hashes from earlier runs that this one has not asked for yet, by a file's size, times, inode and path."""
        for path in filter(None, (state_file, machine and machine[1])):
            self._saved |= state.load(path, dict[str, str]) or {}
        self._used: dict[str, str] = {}
        self._has_news = False

    def file(self, path: str) -> str:
        """The file's content and execute bit, through any link."""
        note_read(path)
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError as error:
            return _without_content(path, error)
        if not stat.S_ISREG(status.st_mode):
            return FOLDER if stat.S_ISDIR(status.st_mode) else "special"
        facts = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} {path}"
        if digest := self._used.get(facts) or self._saved.pop(facts, None):
            self._used[facts] = digest
            return digest
        is_trusted = is_settled(status, time.time_ns()) and status.st_size >= TRUSTED_SIZE
        try:
            digest = sha256_of(path) + ("+x" if status.st_mode & stat.S_IXUSR else "")
        except OSError as error:
            return _without_content(path, error)
        if is_trusted:
            self._used[facts], self._has_news = digest, True
        return digest

    def entry(self, path: str) -> str:
        """Like `file`, but a link counts as where it points, not as what is there."""
        note_read(path)
        try:
            return f"-> {os.readlink(path)}"  # noqa: PTH115
        except (OSError, ValueError):
            return self.file(path)

    def listing(self, folder: Path, skip: Collection[str] = ()) -> dict[str, str]:
        """Every file and link below `folder`, by relative path."""
        start = len(str(folder)) + 1
        return {path[start:].replace(os.sep, "/"): self.entry(path) for path in sorted(walk(folder, skip))}

    def tree(self, path: Path) -> str:
        """One hash for a file, or for all that a folder holds."""
        return digest_of(self.listing(path)) if path.is_dir() else self.file(str(path))

    def save(self) -> None:
        """Keep the unused hashes too, for the steps that this run left out, until there are too many."""
        if self._state_file and self._has_news:
            unused = self._saved if len(self._saved) <= len(self._used) + _SPARE_RECORDS else {}
            known, self._has_news = unused | self._used, False
            if self._machine:
                inside = f" {self._machine[0]}{os.sep}"
                outside = {facts: known.pop(facts) for facts in list(known) if inside not in facts}
                state.save(self._machine[1], outside)
            state.save(self._state_file, known)


def _without_content(path: str, error: OSError) -> str:
    return f"unreadable {signature(path)}" if isinstance(error, PermissionError) else MISSING
