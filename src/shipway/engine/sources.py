"""The project's files as they were when the run began."""

import bisect
import functools
import os
import stat
import threading
from array import array
from collections.abc import Collection, Iterator
from itertools import chain, compress, groupby
from pathlib import Path
from typing import NamedTuple

from shipway.engine.listing import Listing
from shipway.engine.step_spec import ALL_FILES
from shipway.project.patterns import is_glob, matcher
from shipway.system import git
from shipway.system.files import is_link
from shipway.system.hashes import FOLDER, MISSING, Hashes, touched_since

_GENERATED = {".git", ".shipway", ".nox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_MARKS_A_GENERATED_FOLDER = {"pyvenv.cfg", "CACHEDIR.TAG"}


def is_a_tools_folder(path: Path) -> bool:
    """Whether it is a cache, an environment or a build that some tool keeps in the project."""
    marks = (*_MARKS_A_GENERATED_FOLDER, "CMakeCache.txt")
    return path.name in _GENERATED or any(os.path.lexists(path / mark) for mark in marks)


class _Selection(NamedTuple):
    """The files that some patterns select, in columns: a row for each of 100,000 takes several times the memory."""

    names: list[str]
    stamps: "array[int]"
    contents: list[str]
    present: Listing


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(status: os.stat_result | None) -> int:
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)) if status else 0


class Sources:
    """All files that git does not ignore, or without git all files, less what the run itself writes."""

    def __init__(
        self,
        root: Path,
        generated: Collection[Path],
        builds: Collection[Path],
        hashes: Hashes,
        results: tuple[str, ...] = (),
    ) -> None:
        """Within `builds`, and among the test results that the globs `results` match, only tracked files count."""
        self._is_result = matcher(results)
        self._root = root
        self._prefix = os.path.join(root, "")  # noqa: PTH118
        self._generated = {str(path) for path in (*generated, *builds) if not root.is_relative_to(path)}
        self._builds = tuple(f"{path}{os.sep}" for path in builds)
        self._generated_below = tuple(path + os.sep for path in self._generated)
        self._hashes = hashes
        self._mutex = threading.Lock()
        self._names: list[str] | None = None
        self._selections: dict[tuple[str, ...], _Selection] = {}

    def digest(self, patterns: tuple[str, ...]) -> str:
        return self.contents(patterns).digest

    def contents(self, patterns: tuple[str, ...]) -> Listing:
        return self._select(patterns).present

    def names_in(self, folder: Path) -> list[str]:
        """List the source files of any folder as they are now, relative to it."""
        return list(self._list(folder, "", frozenset()))

    def files_and_folders(self) -> Iterator[str]:
        """The full path of every source file, and of each folder in which one could appear."""
        names = {*self._matching(ALL_FILES), *(name for each in self._selections.values() for name in each.names)}
        folders = {""}
        for name in names:
            while (name := name.rpartition("/")[0]) not in folders:
                folders.add(name)
        yield from (os.path.normpath(self._prefix + name) for name in (*names, *folders))
        inside = [self._root / name for name in folders if not name.startswith("..")]
        found = (Path(entry) for each in inside if each.is_dir() for entry in os.scandir(each) if entry.is_dir())
        others = {path.relative_to(self._root).as_posix() for path in found if not self._is_generated(path)} - folders
        for name in others - git.ignored_among(self._root, others):
            for current, below, _ in os.walk(self._root / name):
                below[:] = [each for each in below if not self._is_generated(Path(current, each))]
                yield current

    def _is_generated(self, folder: Path) -> bool:
        return str(folder) in self._generated or is_a_tools_folder(folder)

    def written_since(self, folder: Path, moment_ns: int) -> Iterator[str]:
        """The paths of the files that were written there, whether or not git ignores them."""
        for current, folders, files in os.walk(folder):
            paths = [os.path.join(current, name) for name in (*folders, *files) if name not in _GENERATED]  # noqa: PTH118
            paths = [] if "pyvenv.cfg" in files else [path for path in paths if path not in self._generated]
            below = {path for path in paths if os.path.isdir(path) and not is_link(Path(path))}  # noqa: PTH112
            folders[:] = map(os.path.basename, below)
            yield from (path for path in paths if path not in below and touched_since(path, moment_ns, follow=False))

    def unmatched(self, patterns: tuple[str, ...]) -> list[str]:
        """The patterns that name no file, as a misspelt one does."""
        wanted = [pattern for pattern in patterns if not pattern.startswith("!") and pattern != "."]
        return [pattern for pattern in wanted if not self.contents((pattern,))]

    def edited_during(self, patterns: tuple[str, ...], started_ns: int) -> str | None:
        """Return a file that was edited, so that a step begun at `started_ns` may not have read what was hashed."""
        names, stamps, contents, _ = self._select(patterns)
        for index, (name, stamp) in enumerate(zip(names, stamps, strict=True)):
            path = self._prefix + name
            if _stamp(_status(path)) == stamp:
                continue
            if touched_since(path, started_ns) or self._stamp_and_hash(path)[1] != contents[index]:
                return name
        return None

    def _select(self, patterns: tuple[str, ...]) -> _Selection:
        with self._mutex:
            if patterns not in self._selections:
                names = sorted(chain(self._matching(patterns), self._named(patterns))) if patterns else []
                names, stamps, contents, is_there = [name for name, _ in groupby(names)], array("q"), [], []
                for stamp, content in map(self._as_first_seen, names):
                    stamps.append(stamp)
                    contents.append(content)
                    is_there.append(content != MISSING)
                present = Listing(self._root, names, contents)
                if not all(is_there):
                    present = Listing(self._root, [*compress(names, is_there)], [*compress(contents, is_there)])
                self._selections[patterns] = _Selection(names, stamps, contents, present)
            return self._selections[patterns]

    def _as_first_seen(self, name: str) -> tuple[int, str]:
        for names, stamps, contents, _ in self._selections.values():
            if (index := bisect.bisect_left(names, name)) < len(names) and names[index] == name:
                return stamps[index], contents[index]
        return self._stamp_and_hash(self._prefix + name)

    def _stamp_and_hash(self, path: str) -> tuple[int, str]:
        if (status := _status(path)) and stat.S_ISREG(status.st_mode):
            return _stamp(status), self._hashes.of_status(path, status)
        content = self._hashes.file(path)
        return _stamp(status), self._hashes.entry(path) if content in (MISSING, FOLDER) else content

    def _matching(self, patterns: tuple[str, ...]) -> Iterator[str]:
        if self._names is None:
            self._names = list(self._list(self._root, "", frozenset()))
        return filter(matcher(patterns), self._names)

    def _named(self, patterns: tuple[str, ...]) -> Iterator[str]:
        """Yield the files that the patterns name outright, even if git ignores them or they are outside the project."""
        wanted = matcher(patterns)
        for pattern in patterns:
            if pattern.startswith("!") or any(map(matcher((pattern,)), self._names or ())):
                continue
            parts = os.path.relpath(self._root / pattern, self._root).replace(os.sep, "/").split("/")
            fixed = "/".join(parts[: next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))])
            path = self._root / fixed
            found = [f"{fixed}/{name}".lstrip("/") for name in self._walk(path)] if path.is_dir() else [fixed]
            yield from filter(matcher(("/".join(parts),)) if Path(pattern).is_absolute() else wanted, found)

    def _list(self, folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        real = folder.resolve()
        if real in above:
            return
        listed = git.visible_files(folder)
        tracked = functools.cache(lambda: set(git.tracked_files(folder)))
        base = os.path.join(folder, "")  # noqa: PTH118
        for name in self._walk(folder) if listed is None else listed:
            path = os.path.normpath(base + name) if os.name == "nt" else base + name
            is_generated = path in self._generated or path.startswith(self._generated_below)
            if is_generated and not (listed and path.startswith(self._builds) and name in tracked()):
                continue
            if not _GENERATED.isdisjoint(name.split("/")):
                continue
            if self._is_result(prefix + name) and not (listed and name in tracked()):
                continue
            yield prefix + name
            # A submodule, a nested repository or a link to a folder.
            if os.path.isdir(path) and self._is_worth_entering(Path(path).resolve()):  # noqa: PTH112
                yield from self._list(Path(path), f"{prefix}{name}/", above | {real})

    def _is_worth_entering(self, real: Path) -> bool:
        return not self._root.is_relative_to(real) and not f"{real}{os.sep}".startswith(self._generated_below)

    def _walk(self, top: Path) -> Iterator[str]:
        for folder, folders, files in os.walk(top):
            built = "CMakeCache.txt" in files and "CMakeLists.txt" not in files
            if folder != str(top) and (built or not _MARKS_A_GENERATED_FOLDER.isdisjoint(files)):
                folders.clear()
                continue
            links = [name for name in folders if Path(folder, name).is_symlink()]
            folders[:] = [
                name for name in folders if name not in _GENERATED and str(Path(folder, name)) not in self._generated
            ]
            within = folder[len(str(top)) + 1 :].replace(os.sep, "/")
            yield from (f"{within}/{name}" if within else name for name in files + links)
