"""Measure the cache, and remove what has not been used lately."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.deps.store import Store, manifest_of
from shipway.system.files import remove, walk
from shipway.system.locks import Busy, locked

# SHIPWAY_CACHE may name a folder that holds other things too, even within these.
KINDS = ("files", "trees", "git", "environments", "builds", "pins", "indexes", "scratch", "checkouts")


@dataclass(frozen=True)
class Usage:
    name: str
    size: int
    idle_days: float
    in_use: bool
    removed: bool


def prune(store: Store, days: float, dry_run: bool) -> Iterator[Usage]:
    """Remove the entries that have been idle for `days`, and yield every entry with what became of it."""
    for kind in KINDS:
        parent = store.root / kind
        for folder in sorted(filter(Path.is_dir, parent.iterdir())) if parent.is_dir() else ():
            if not store.has_made(name := f"{kind}/{folder.name}"):
                continue
            try:
                with store.mutex(name, wait=False):
                    yield _prune_one(store, name, days, dry_run)
            except Busy:
                yield Usage(name, _size(folder), 0, in_use=True, removed=False)


def _prune_one(store: Store, name: str, days: float, dry_run: bool) -> Usage:
    folder = store.root / name
    manifest = manifest_of(folder)
    size = _size(folder)
    try:
        idle = (time.time() - (manifest if manifest.exists() else folder).stat().st_mtime) / 86400
    except FileNotFoundError:  # A scratch folder that its run has just removed.
        idle = 0
    in_use = name in _leased(store.root / "leases")
    removed = not in_use and (idle >= days or name.startswith("scratch/"))
    if removed and not dry_run:
        manifest.unlink(missing_ok=True)
        remove(folder)
    return Usage(name, size, idle, in_use, removed)


def _leased(leases: Path) -> set[str]:
    """The entries that running builds use. The lease of a run that was killed is no longer locked."""
    names: set[str] = set()
    for lease in leases.glob(f"{'[0-9a-f]' * 32}.txt"):
        with contextlib.suppress(FileNotFoundError):
            try:
                with locked(lease.with_suffix(".lock"), wait=False):
                    lease.unlink()
                lease.with_suffix(".lock").unlink()
            except Busy:
                names.update(lease.read_text(encoding="utf-8").splitlines())
    return names


def _size(folder: Path) -> int:
    total = 0
    for path in walk(folder):
        with contextlib.suppress(OSError):
            total += os.lstat(path).st_size
    return total
