"""Tell what a build made from what else lies in its folder, or among the sources that it writes into.

A file counts as the build's if it was not there before a step, and the step made it in a folder of the build's.
CMake's own files, and the outputs that the build tool has logged, count too.
"""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from shipway.builders.cmake.core import CMakeBuild
from shipway.system import state
from shipway.system.files import STATE_FOLDER, is_link, remove, write_atomically
from shipway.system.hashes import Hashes
from shipway.system.removal import ANY_CONTENT, remove_made

_IN_CMAKES_FOLDERS = re.compile(r"(^|/)CMakeFiles/|^\.cmake/api/|^Testing/(Temporary/|TAG$|\d{8}-\d{4}/)")
# Files with these names are CMake's in any folder that also holds a CMakeFiles folder.
_CMAKES_NAMES = re.compile(
    r"CMakeCache\.txt|CTestTestfile\.cmake|cmake_install\.cmake|install_manifest\w*\.txt|.*_tests(-\w+)?\.cmake"
    r"|Makefile|build(-\w+)?\.ninja|\.ninja_\w+"
)
DOWNLOADS = re.compile(r"(vcpkg_installed|_deps/[^/]+-(src|subbuild|tmp))/")


class _Record(msgspec.Struct):
    build: str
    folders: set[str] = set()
    """The folders that belong to the build."""
    nested: set[str] = set()
    """Other builds and repositories within the build folder."""
    found: set[str] = set()
    """The files that are not the build's, whatever it does to them."""
    generated: dict[str, str] = {}
    """The hash with which a step last left each file that it wrote among the sources."""
    is_taking_over: bool = False
    """True until the first build in a folder that CMake set up without Shipway. That build owns what it rewrites."""


class Ownership:
    def __init__(self, core: CMakeBuild) -> None:
        self._core, self._prefix = core, f"{core.build}{os.sep}"
        self._path = core.spec.folder / "state" / ".ownership.json"
        record = state.load(self._path, _Record)
        self._is_new = record is None or record.build != str(core.build)
        self._record = _Record(str(core.build)) if record is None or self._is_new else record
        self._folders_before: set[str] | None = None

    def files(self) -> Iterator[str]:
        """All files in the build folder, except those of other builds and repositories within it."""
        return (path for path, is_folder in self._walk(self._record.nested) if not is_folder)

    def note_foreign_files(self, made: Collection[str], outputs: Iterable[str] = ()) -> None:
        """Note which files are not the build's, before a step.

        `made` is what is known to be the build's, and `outputs` is what the step may write.
        """
        record, build = self._record, str(self._core.build)
        record.nested = set(self._find_nested())
        entries = list(self._walk(record.nested))
        files = [path for path, is_folder in entries if not is_folder]
        self._folders_before = {build, *record.nested, *(path for path, is_folder in entries if is_folder)}
        record.folders &= self._folders_before
        if not files or self._core.build.is_relative_to(self._core.spec.root):
            record.folders.add(build)
        if self._is_new and (self._core.build / "CMakeFiles").is_dir():
            record.is_taking_over = True
            record.folders |= {str(folder) for path in files for folder in Path(path).parents} & self._folders_before
        elif self._is_new:
            record.found = set(files)
        unknown = [] if record.is_taking_over else [path for path in files if not self.is_cmakes(path)]
        outside = [path for path in outputs if not self.is_inside(path) and os.path.lexists(path)]
        record.found = set(filter(os.path.lexists, record.found))
        record.found.update(path for path in (*unknown, *outside) if path not in made)
        self._is_new = False
        state.save(self._path, record)

    def note_step(self, written: Iterable[str], logged: Collection[str] = (), *, has_built: bool = False) -> None:
        """Record who owns the folders and files that a step wrote.

        A file in a folder that is not the build's may be from someone else, who wrote there while the step ran.
        """
        record = self._record
        if self._folders_before is not None:
            folders = {path for path, is_folder in self._walk(record.nested) if is_folder}
            record.folders |= folders - self._folders_before
        for path in written:
            if not self.is_inside(path):
                record.generated[path] = Hashes().entry(path)
            is_in_own_folder = str(Path(path).parent) in record.folders
            if self.is_inside(path) and not (is_in_own_folder or path in logged or self.is_cmakes(path)):
                record.found.add(path)
        if has_built:
            record.is_taking_over = False
        state.save(self._path, record)

    @contextlib.contextmanager
    def guarding(self, outputs: Iterable[str], say: Callable[[str], None]) -> Iterator[None]:
        """Keep a copy of the user's version of each output among the sources, if the build within writes over it.

        A build tool reruns every rule in a build folder that Shipway has emptied, where it would else have run none.
        """
        hashes, root = Hashes(), self._core.spec.root
        outside = (path for path in outputs if not self.is_inside(path) and os.path.isfile(path))  # noqa: PTH113
        edited = {path: now for path in outside if (now := hashes.entry(path)) != self._record.generated.get(path)}
        copies = {path: root / STATE_FOLDER / ".overwritten" / edited[path][:12] / Path(path).name for path in edited}
        new = [path for path in edited if not copies[path].exists()]
        for path in new:
            write_atomically(copies[path], Path(path).read_bytes())
        try:
            yield
        finally:
            for path in edited:
                if hashes.entry(path) != edited[path]:
                    say(f"The build wrote over {path}. What that held before is in {copies[path]}.")
                elif path in new:
                    remove(copies[path])

    def is_inside(self, path: str) -> bool:
        return path.startswith(self._prefix)

    def owns_folder(self, path: str) -> bool:
        return path in self._record.folders or path == str(self._core.build)

    def is_found(self, path: str) -> bool:
        return path in self._record.found

    def is_cmakes(self, path: str) -> bool:
        """Whether its name or its place shows it to be the bookkeeping of CMake or a build tool, or their download."""
        name, folder = path.removeprefix(self._prefix).replace(os.sep, "/"), Path(path).parent
        if DOWNLOADS.match(name):
            return str(folder) in self._record.folders
        if name == ".gitignore":
            return Path(path).is_file() and Path(path).read_bytes().strip() == b"*"
        if _CMAKES_NAMES.fullmatch(Path(path).name) and (folder / "CMakeFiles").is_dir():
            return True
        return _IN_CMAKES_FOLDERS.search(name) is not None

    def remove(self, made: Mapping[str, str | None], *, prune: bool = False) -> None:
        """Remove those of the files that are the build's. Each comes with the hash that it had, if that is known."""
        record, expected_hashes = self._record, {}
        nested = tuple(f"{folder}{os.sep}" for folder in record.nested)
        real_build = self._core.build.resolve()
        for path, digest in made.items():
            if path in record.found or path.startswith(nested):
                continue
            if self.is_inside(path) and Path(path).parent.resolve().is_relative_to(real_build):
                expected_hashes[path] = ANY_CONTENT
            elif digest:  # The file is among the sources, where somebody may have edited it.
                expected_hashes[path] = digest
        folders = set(record.folders)
        if prune and (testing := self._core.build / "Testing").is_dir():  # CTest makes these, outside any build.
            folders |= {str(testing), *(folder for folder, _, _ in os.walk(testing / "Temporary"))}
        remove_made(expected_hashes, made_folders=folders, prune=prune)

    def _find_nested(self) -> Iterator[str]:
        skipped: set[str] = set()
        for path, is_folder in self._walk(skipped):
            is_foreign = is_folder and path not in self._record.folders
            if is_foreign and any(os.path.lexists(Path(path, mark)) for mark in ("CMakeCache.txt", ".git")):
                skipped.add(path)
                yield path

    def _walk(self, skipped: Collection[str]) -> Iterator[tuple[str, bool]]:
        """Each path, and whether it is a folder. A folder is entered unless it is among `skipped` by then."""
        foreign, pending = set(map(str, self._core.foreign)), [str(self._core.build)]
        while pending:
            if (folder := pending.pop()) in skipped or not os.path.isdir(folder):  # noqa: PTH112
                continue
            with os.scandir(folder) as entries:
                for entry in [each for each in entries if each.path not in foreign]:
                    is_folder = entry.is_dir(follow_symlinks=False) and not is_link(Path(entry.path))
                    yield entry.path, is_folder
                    if is_folder:
                        pending.append(entry.path)
