"""The record of what CMake and the build tool made in a build folder, and from what.

Both tools judge by modification times. The ledger judges by content, and removes what they would wrongly trust.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from shipway.builders.cmake.core import CMakeBuild
from shipway.builders.cmake.staleness.outputs import logged_outputs
from shipway.builders.cmake.staleness.ownership import DOWNLOADS, Ownership
from shipway.system import state
from shipway.system.files import walk
from shipway.system.hashes import Hashes, Signature, digest_of, signature, touched_since

# The tools' own bookkeeping, and downloads that they keep track of themselves.
_UNRECORDED = re.compile(
    r"(^|/)(\.ninja_\w+|\.gitignore|CMakeConfigureLog\.yaml|CMake(Output|Error)\.log|install_manifest\w*\.txt)$"
    r"|\.dir/compiler_depend\.(make|internal)$"
    r"|^(\.cmake|Testing|vcpkg_installed|_deps/[^/]+-(src|subbuild|tmp)|CMakeFiles/fc-\w+)/"
)


class BuildOutputs(msgspec.Struct):
    """The files that configuring and building made, each with its hash, by full path."""

    folder: str = ""
    configured: dict[str, str] = {}
    built: dict[str, str] = {}
    is_whole: bool = False
    """Whether `built` lists all that a finished build made. A discarded file leaves the list, so only this shows it."""
    configure_times: list[tuple[int, int]] = []
    """When each configure began and ended. A download that was written at another time has been edited by hand."""


class BuildInputs(msgspec.Struct):
    toolchain: str = ""
    """A digest of the toolchain. When it differs, no compiled file can be kept."""
    compilers: dict[str, str] = {}
    options: str = ""
    """A digest of the configure options. When it or a script differs, the CMake cache cannot be kept."""
    scripts: dict[str, str] = {}
    environment: str = ""
    configured_from: dict[str, str] = {}
    """The hashes of the project's files at the last configure."""
    built_from: dict[str, str] = {}
    """The same at the last build."""
    reads: dict[str, str] = {}
    """The files that the last build is known to have read, with their hashes."""
    graph_is_new: bool = False
    """Whether CMake has run since `reads` was recorded, so that the build may name other inputs."""
    build_command: str = ""
    build_started: int = 0
    build_ended: int = 0
    """When the last build ended. It is zero while a build runs, and so after one that was cut short."""
    log_before: dict[str, str] = {}
    needs_cleaning: bool = False
    is_cache_observed: bool = False
    """Whether every configure since the CMake cache was last empty has been observed."""


class Ledger:
    def __init__(self, core: CMakeBuild, hashes: Hashes) -> None:
        self.core = core
        self.hashes = hashes
        self._made_path, self._causes_path = ledger_paths(core.spec.folder)
        made, causes = state.load(self._made_path, BuildOutputs), state.load(self._causes_path, BuildInputs)
        self.made = made if made and made.folder == str(core.build) else BuildOutputs(str(core.build))
        self.causes = causes if causes and self.made is made else BuildInputs()
        self.ownership = Ownership(core)
        self._signatures: dict[str, Signature | None] | None = None

    def save(self) -> int:
        """Write the ledger, and return the present moment by the file system's own clock, which lags the system's."""
        state.save(self._made_path, self.made)
        state.save(self._causes_path, self.causes)
        status = self._causes_path.stat()
        return status.st_mtime_ns

    def changed(self, recorded: dict[str, str]) -> list[str]:
        """The `recorded` outputs of the tools that no longer have their hash."""
        return [path for path, digest in recorded.items() if self.hashes.entry(path) != digest]

    def changed_inputs(self, recorded: dict[str, str]) -> list[str]:
        return [path for path, digest in recorded.items() if self.hashes.file(path) != digest]

    def files(self) -> Iterator[str]:
        return self.ownership.files()

    def note_foreign_files(self, outputs: Iterable[str] = ()) -> None:
        """Note what is in the build folder and at `outputs`, before a command writes there."""
        logged = filter(self.ownership.is_inside, logged_outputs(self.core))
        self.ownership.note_foreign_files({*self.made.configured, *self.made.built, *logged}, outputs)

    def start_command(self) -> int:
        """Save the ledger before a command writes into the build folder, and return the moment for `written_since`."""
        self._signatures = {path: signature(path) for path in self._recordable()}
        return self.save()

    def written_since(self, moment: int) -> list[str]:
        """The files that the command wrote. On Windows a copy keeps its source's times, so those do not show all."""
        before = self._signatures
        return [
            path
            for path in self._recordable()
            if touched_since(path, moment, follow=False) or (before is not None and signature(path) != before.get(path))
        ]

    def _recordable(self) -> Iterator[str]:
        return (path for path in self.files() if not _UNRECORDED.search(self.relative(path)))

    def is_input(self, path: str) -> bool:
        """Whether a path that a command used counts as the step's input: in the build, only what others put there."""
        if not self.ownership.is_inside(path):
            return not path.startswith(f"{self.core.spec.folder}{os.sep}") and path not in self.made.built
        return self.ownership.is_found(path) and not _UNRECORDED.search(self.relative(path))

    def has_made(self, path: str) -> bool:
        """Whether CMake or the build tool made a path in the build folder, as it is now."""
        if path in self.made.built or path in self.made.configured or self.ownership.owns_folder(path):
            return True
        if not DOWNLOADS.match(self.relative(path)):
            is_bookkeeping = any(_UNRECORDED.search(self.relative(path) + ending) for ending in ("", "/"))
            return is_bookkeeping or self.ownership.is_cmakes(path)
        changed = (signature(path) or (0, 0, 0, 0))[1 if os.name == "nt" else 2]
        return any(start <= changed <= end for start, end in self.made.configure_times)

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.core.build}{os.sep}").replace(os.sep, "/")

    def digests(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self.hashes.entry(path) for path in sorted(paths) if os.path.lexists(path)}

    def discard(self, paths: Iterable[str]) -> None:
        """Remove those of the files that are the build's own, so that they are made again."""
        digests = {}
        for path in list(paths):
            built, configured = self.made.built.pop(path, None), self.made.configured.pop(path, None)
            if built is not None:
                self.made.is_whole = False
            digests[path] = built or configured
        if digests:
            self.ownership.remove(digests)

    def discard_all_but_objects(self) -> None:
        self.discard(path for path in self.made.built if not self.is_among_objects(path))

    def copies(self, made: dict[str, str], digests: Iterable[str]) -> list[str]:
        """The `made` files outside CMakeFiles whose content has one of these digests."""
        wanted = set(map(_without_mode, made.values())).intersection(map(_without_mode, digests))
        found = (path for path, digest in made.items() if _without_mode(digest) in wanted)
        return [path for path in found if "CMakeFiles/" not in self.relative(path)]

    def is_among_objects(self, path: str) -> bool:
        return ".dir/" in self.relative(path)


def outdated(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """The old hash of each file that has changed or gone."""
    return {path: digest for path, digest in before.items() if now.get(path) != digest}


def _without_mode(digest: str) -> str:
    return digest.removesuffix("+x")


def ledger_paths(state_folder: Path) -> tuple[Path, Path]:
    """The records of outputs and of inputs. They are apart, since a run that changes nothing reads only the first."""
    return state_folder / "state" / ".made.json", state_folder / "state" / ".causes.json"


def recorded_outputs(core: CMakeBuild, *, built: bool) -> dict[str, str] | None:
    """The hashes of what the build or the configure made, or None if the record does not cover all of it."""
    made = state.load(ledger_paths(core.spec.folder)[0], BuildOutputs)
    if made is None or made.folder != str(core.build) or (built and not made.is_whole):
        return None
    return made.built if built else made.configured


def edited_downloads(core: CMakeBuild, hashes: Hashes) -> str:
    """A hash of the edits by hand to what FetchContent or vcpkg put into the build folder."""
    if not (folders := [*core.build.glob("_deps/*-src"), *core.build.glob("vcpkg_installed")]):
        return ""
    ledger = Ledger(core, hashes)
    files = (path for folder in folders for path in walk(folder, skip=[".git", "__pycache__"]))
    edited = sorted((ledger.relative(path), hashes.file(path)) for path in files if not ledger.has_made(path))
    return digest_of(edited) if edited else ""


def clean_build(core: CMakeBuild) -> None:
    """Remove all in the build folder that CMake, the build tool or Shipway put there."""
    ledger = Ledger(core, Hashes())
    if recorded := {*ledger.made.configured, *ledger.made.built}:
        ledger.note_foreign_files()
        recorded |= logged_outputs(core)
        made = [path for path in ledger.files() if path in recorded or ledger.ownership.is_cmakes(path)]
        ledger.ownership.remove(dict.fromkeys(made), prune=True)
