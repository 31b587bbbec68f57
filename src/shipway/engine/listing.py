"""Some of the project's files with their hashes, and how they differ from an earlier listing."""

import bisect
import contextlib
import functools
import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shipway.system.files import write_atomically
from shipway.system.hashes import sha256_of

_FILES_PER_LINE = 1000


@dataclass(frozen=True)
class Changes:
    added: "Listing"
    outdated: dict[str, str]
    """The old hash of each file that has changed or gone, by full path."""


class Listing:
    def __init__(self, root: Path, names: list[str], hashes: list[str]) -> None:
        """`names` are sorted, and relative to the root."""
        self._root, self._names, self._hashes = root, names, hashes
        self._prefix = os.path.join(root, "")  # noqa: PTH118

    def __bool__(self) -> bool:
        return bool(self._names)

    def __iter__(self) -> Iterator[str]:
        """The full paths."""
        return map(self._full, self._names)

    def items(self) -> Iterator[tuple[str, str]]:
        return zip(self, self._hashes, strict=True)

    def get(self, path: str) -> str | None:
        with contextlib.suppress(ValueError, IndexError):  # On another drive, or after the last name.
            is_inside = path.startswith(self._prefix)
            name = (path[len(self._prefix) :] if is_inside else os.path.relpath(path, self._root)).replace(os.sep, "/")
            if self._names[index := bisect.bisect_left(self._names, name)] == name:
                return self._hashes[index]
        return None

    @functools.cached_property
    def digest(self) -> str:
        """The listing's hash, which is also the SHA-256 of the file that `save` writes."""
        total = hashlib.sha256()
        for line in self._lines():
            total.update(line)
        return total.hexdigest()

    def save(self, path: Path) -> None:
        if not path.is_file() or sha256_of(path) != self.digest:
            write_atomically(path, self._lines())

    def since(self, saved: Path | None) -> Changes:
        """Compare with a saved listing. Both are sorted, so that one is read piece by piece, in one pass."""
        added: list[int] = []
        outdated, at = {}, 0
        for name, was in _read(saved) if saved else ():
            while at < len(self._names) and self._names[at] < name:
                added.append(at)
                at += 1
            is_kept = at < len(self._names) and self._names[at] == name
            if not is_kept or self._hashes[at] != was:
                outdated[self._full(name)] = was
            if is_kept:
                at += 1
        if len(added) == at:  # All are new.
            return Changes(self, outdated)
        added += range(at, len(self._names))
        names, hashes = [self._names[index] for index in added], [self._hashes[index] for index in added]
        return Changes(Listing(self._root, names, hashes), outdated)

    def _full(self, name: str) -> str:
        return os.path.normpath(self._prefix + name)

    def _lines(self) -> Iterator[bytes]:
        hashes = iter(self._hashes)
        for start in range(0, len(self._names), _FILES_PER_LINE):
            names = self._names[start : start + _FILES_PER_LINE]
            yield json.dumps([names, list(itertools.islice(hashes, len(names)))]).encode() + b"\n"


def _read(path: Path) -> Iterable[tuple[str, str]]:
    with path.open("rb") as file:
        for line in file:
            yield from zip(*json.loads(line), strict=True)
