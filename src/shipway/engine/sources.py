"""The project's files as they were when the run began."""

import functools
import os
import threading
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path

from shipway.engine.step_spec import ALL_FILES
from shipway.project.patterns import is_glob, matcher
from shipway.system import git
from shipway.system.files import is_link
from shipway.system.hashes import FOLDER, MISSING, Hashes, Signature, signature, touched_since
from shipway.system.reads import collecting

_GENERATED = {".git", ".shipway", ".nox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_MARKS_A_GENERATED_FOLDER = {"pyvenv.cfg", "CACHEDIR.TAG"}


def is_a_tools_folder(path: Path) -> bool:
    """Whether it is a cache, an environment or a build that some tool keeps in the project."""
    marks = (*_MARKS_A_GENERATED_FOLDER, "CMakeCache.txt")
    return path.name in _GENERATED or any(os.path.lexists(path / mark) for mark in marks)


def _folders_of(names: Iterable[str]) -> set[str]:
    folders = {""}
    for name in names:
        while (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
    return folders


class Sources:
    """All files that git does not ignore, or without git all files, less what the run itself writes."""

    def __init__(
        self,
        root: Path,
        generated: Collection[Path],
        builds: Collection[Path],
        hashes: Hashes,
        results: tuple[str, ...] = (),
        repository: Path | None = None,
    ) -> None:
        """Within `builds`, and among the test results that the globs `results` match, only tracked files count."""
        self._is_result = matcher(results) if results else None
        self._root = root
        self._prefix = os.path.join(root, "")  # noqa: PTH118
        self._generated = {str(path) for path in (*generated, *builds) if not root.is_relative_to(path)}
        self._builds = tuple(f"{path}{os.sep}" for path in builds)
        self._generated_below = tuple(path + os.sep for path in self._generated)
        self._hashes = hashes
        self._top = repository or root
        self._mutex = threading.Lock()
        self._names: list[str] | None = None
        self._first_seen: dict[str, tuple[Signature | None, str]] = {}
        self._selections: dict[tuple[str, ...], dict[str, str]] = {}

    def contents(self, patterns: tuple[str, ...]) -> dict[str, str]:
        """The hash of each file that the globs select, by full path and in order, as this run first saw it."""
        with self._mutex:
            if patterns not in self._selections:
                names = sorted(chain(self._matching(patterns), self._named(patterns))) if patterns else []
                paths = [os.path.normpath(self._prefix + name) for name in names]
                for path in paths:
                    if path not in self._first_seen:
                        self._first_seen[path] = signature(path), self._hash(path)
                self._selections[patterns] = {
                    path: self._first_seen[path][1] for path in paths if self._first_seen[path][0]
                }
            return self._selections[patterns]

    def names_in(self, folder: Path) -> list[str]:
        """List the source files of any folder as they are now, relative to it."""
        with collecting(None):
            return list(self._list(folder, "", frozenset()))

    def is_inside(self, path: str) -> bool:
        return path.startswith(self._prefix)

    def is_visible(self, path: str) -> bool:
        """Whether it is a source file of the project's repository, or a folder with one."""
        return path in self._visible

    @functools.cached_property
    def _visible(self) -> set[str]:
        names = self.names_in(self._top)
        return {os.path.normpath(f"{self._top}/{name}") for name in (*names, *_folders_of(names))}

    def files_and_folders(self) -> Iterator[str]:
        """The path of every source file, and with a closing slash that of each folder in which one could appear."""
        names = list(self._matching(ALL_FILES))
        folders = _folders_of(names)
        yield from (self._prefix + name.replace("/", os.sep) for name in names)
        yield from (f"{self._root / name}{os.sep}" for name in folders)
        present = filter(Path.is_dir, (self._root / name for name in folders))
        found = (entry.path for each in present for entry in os.scandir(each) if entry.is_dir())
        others = {
            Path(path).relative_to(self._root).as_posix() for path in found if not self.is_generated(path)
        } - folders
        for name in others - git.ignored_among(self._root, others):
            for current, below, _ in os.walk(self._root / name):
                below[:] = [each for each in below if not self.is_generated(f"{current}{os.sep}{each}")]
                yield current + os.sep

    def is_generated(self, path: str) -> bool:
        """Whether a run or a tool made it, rather than a person."""
        if path in self._generated or os.path.basename(path) in _GENERATED:  # noqa: PTH119
            return True
        # A folder such as build/, which is there only for the build folders below it.
        holds_generated = any(each.startswith(path + os.sep) for each in self._builds)
        return self.is_inside(path) and (holds_generated or (os.path.isdir(path) and is_a_tools_folder(Path(path))))  # noqa: PTH112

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
        for path, content in self.contents(patterns).items():
            is_touched = signature(path) != self._first_seen[path][0]
            if is_touched and (touched_since(path, started_ns) or self._hash(path) != content):
                return os.path.relpath(path, self._root).replace(os.sep, "/")
        return None

    def _hash(self, path: str) -> str:
        content = self._hashes.file(path)
        return self._hashes.entry(path) if content in (MISSING, FOLDER) else content

    def _matching(self, patterns: tuple[str, ...]) -> Iterator[str]:
        if self._names is None:
            self._names = list(self._list(self._root, "", frozenset()))
        return iter(self._names) if patterns == ALL_FILES else filter(matcher(patterns), self._names)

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
            if self._is_result and self._is_result(prefix + name) and not (listed and name in tracked()):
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
