"""The per-user cache: folders that are made once, under a lock, and checked before each use.

An entry counts only while its manifest, which is written last, stands beside it and matches its files.
"""

import contextlib
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shipway.system import state
from shipway.system.environment import Exports
from shipway.system.files import remove, walk
from shipway.system.hashes import Hashes, Signature, signature
from shipway.system.locks import locked

PARTIAL = ".partial"
_LOCKS = "locks"


class Contents(msgspec.Struct):
    """What the function that fills a cache entry reports about it."""

    exports: Exports = Exports()
    remarks: list[str] = []
    digests: dict[str, str] = {}
    """Hashes that are already known, by relative path."""


class _Manifest(msgspec.Struct):
    folder: str
    """Where the entry was made. Conda prefixes and virtual environments hold their path, so they cannot move."""
    files: dict[str, tuple[Signature | None, str]]
    exports: Exports
    remarks: list[str]


@dataclass(frozen=True)
class Entry:
    folder: Path
    exports: Exports
    remarks: list[str]
    is_new: bool


def manifest_of(folder: Path) -> Path:
    """Return the path of an entry's manifest, whose modification time is the entry's last use."""
    return folder.with_name(f"{folder.name}.json")


class Store:
    def __init__(self, root: Path, spare: Path | None = None) -> None:
        """Open the cache at `root`. If that is read-only, new entries go into `spare`."""
        self.root = root
        is_read_only = any(path.exists() and not os.access(path, os.W_OK) for path in (root, root / _LOCKS))
        self.writable = spare if spare and is_read_only else root
        self.used: set[str] = set()
        """The entries that were asked for."""
        self._mutex = threading.Lock()
        self._lease: tuple[Path, contextlib.ExitStack] | None = None

    def provide(
        self,
        name: str,
        make: Callable[[Path], Contents],
        *,
        movable: bool = False,
        is_current: Callable[[Path], bool] = lambda folder: True,
    ) -> Entry:
        """The entry `kind/key`, which `make` fills when it is missing, damaged or no longer current."""
        if self.writable != self.root:
            folder = self.root / name
            if (manifest := _verified_manifest(folder, movable, refresh=False)) and is_current(folder):
                return Entry(folder, manifest.exports, manifest.remarks, is_new=False)
        folder = self.writable / name
        with self.using(name):
            if (manifest := _verified_manifest(folder, movable)) and is_current(folder):
                os.utime(manifest_of(folder))
                return Entry(folder, manifest.exports, manifest.remarks, is_new=False)
            manifest_of(folder).unlink(missing_ok=True)
            _clear(folder, keep_partial=movable)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                contents = make(folder)
            except BaseException:
                with contextlib.suppress(OSError):
                    _clear(folder, keep_partial=movable)
                raise
            manifest = _Manifest(str(folder), _describe(folder, contents.digests), contents.exports, contents.remarks)
            state.save(manifest_of(folder), manifest)
            return Entry(folder, contents.exports, contents.remarks, is_new=True)

    def has(self, name: str) -> bool:
        return manifest_of(self.folder_of(name)).is_file()

    def folder_of(self, name: str) -> Path:
        """Where the entry is, if it is anywhere."""
        return self.writable / name if manifest_of(self.writable / name).is_file() else self.root / name

    def has_made(self, name: str) -> bool:
        """Whether Shipway made this folder. An entry gets its lock file first, so one without is somebody else's."""
        return self._lock_of(name).is_file()

    def unchecked(self, name: str) -> Path:
        """A folder whose content is not Shipway's to vouch for, such as another tool's cache."""
        folder = self.writable / name
        with self.using(name):
            folder.mkdir(parents=True, exist_ok=True)
            manifest_of(folder).touch()
        return folder

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the cache's file system. What a kill leaves of it is pruned."""
        name = f"scratch/{uuid.uuid4().hex[:12]}"
        folder = self.writable / name
        with self.using(name):
            folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            remove(folder)
            with contextlib.suppress(OSError):
                self._lock_of(name).unlink()

    @contextlib.contextmanager
    def using(self, name: str) -> Iterator[None]:
        """Lock the entry for the block, and keep it from being pruned until `close`."""
        self._note_use(name)
        with self.mutex(name):
            yield

    def mutex(self, name: str, *, wait: bool = True) -> contextlib.AbstractContextManager[None]:
        return locked(self._lock_of(name), wait=wait)

    def close(self) -> None:
        with self._mutex:
            if self._lease:
                path, held = self._lease
                held.close()
                for each in (path, path.with_suffix(".lock")):
                    with contextlib.suppress(OSError):
                        each.unlink()
                self._lease = None

    def _lock_of(self, name: str) -> Path:
        return self.writable / _LOCKS / name.replace("/", ".")

    def _note_use(self, name: str) -> None:
        with self._mutex:
            self.used.add(name)
            if self._lease is None:
                path = self.writable / "leases" / f"{uuid.uuid4().hex}.txt"
                (held := contextlib.ExitStack()).enter_context(locked(path.with_suffix(".lock")))
                self._lease = path, held
            with self._lease[0].open("a", encoding="utf-8") as lease:
                lease.write(f"{name}\n")


def _clear(folder: Path, keep_partial: bool) -> None:
    resumable = keep_partial and folder.is_dir() and [path for path in folder.iterdir() if path.suffix == PARTIAL]
    for path in [each for each in folder.iterdir() if each not in resumable] if resumable else [folder]:
        remove(path)


def _describe(folder: Path, known: dict[str, str]) -> dict[str, tuple[Signature | None, str]]:
    hashes = Hashes()
    start = len(str(folder)) + 1
    # Python rewrites its bytecode as it sees fit.
    paths = [path for path in walk(folder) if not path.endswith(".pyc") or path[start:] in known]
    return {path[start:]: (signature(path), known.get(path[start:]) or hashes.entry(path)) for path in paths}


def _verified_manifest(folder: Path, movable: bool, refresh: bool = True) -> _Manifest | None:
    """Return the manifest if the entry's files still match it. Files added later, as by vcpkg, are ignored."""
    manifest = state.load(manifest_of(folder), _Manifest)
    if manifest is None or not folder.is_dir() or not (movable or manifest.folder == str(folder)):
        return None
    prefix = f"{folder}{os.sep}"
    doubtful = [name for name, (was, _) in manifest.files.items() if signature(prefix + name) != was]
    for name in doubtful:
        now, digest = signature(prefix + name), manifest.files[name][1]
        # A download's hash is recorded without the mark for an execute bit.
        if Hashes().entry(prefix + name) not in (digest, f"{digest}+x"):
            return None
        manifest.files[name] = now, digest
    if doubtful and refresh:
        state.save(manifest_of(folder), manifest)
    return manifest
