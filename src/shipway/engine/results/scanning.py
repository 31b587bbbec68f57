"""Find which of some texts a folder's files hold, looking into archives too."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO, Any

import zstandard

from shipway.system.files import is_link, walk

_CHUNK = 1 << 20
_DEEPEST = 6
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
# deb, rpm, 7z, pkg, cab, msi and squashfs.
_CLOSED = re.compile(rb"!<arch>\ndebian|\xed\xab\xee\xdb|7z\xbc\xaf|xar!|MSCF|\xd0\xcf\x11\xe0|hsqs")
_UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError)


class Closed(Exception):
    """A file is packed in a way that cannot be looked into."""


def texts_in(folder: Path, wanted: Collection[str]) -> set[str]:
    scanner = _Scanner(wanted)
    for path in map(Path, walk(folder)):
        if is_link(path):
            scanner.search(os.fsencode(path.readlink()))
            continue
        with path.open("rb") as file:
            try:
                scanner.scan(file, 0)
            except (*_UNREADABLE, OSError, RuntimeError, ValueError):
                raise Closed from None
    return scanner.found


class _Scanner:
    def __init__(self, wanted: Collection[str]) -> None:
        self.found: set[str] = set()
        # Windows programs hold their paths in UTF-16.
        encodings = ("utf-8", "utf-16-le") if os.name == "nt" else ("utf-8",)
        self._wanted = {text.encode(each, "replace"): text for text in wanted for each in encodings}
        self._overlap = max(map(len, self._wanted), default=0)

    def search(self, content: bytes) -> None:
        self.found.update(text for encoded, text in self._wanted.items() if encoded in content)

    def scan(self, file: IO[bytes], depth: int) -> None:
        start = file.read(_CHUNK)
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
        is_zip, is_tar = start.startswith(b"PK\x03\x04"), start[257:262] == b"ustar"
        if _CLOSED.match(start) or depth > _DEEPEST:
            raise Closed
        if not (opener or is_zip or is_tar):
            while start:
                self.search(start)
                start = (more := file.read(_CHUNK)) and start[-self._overlap :] + more
            return
        with tempfile.SpooledTemporaryFile(8 * _CHUNK) as copy:  # An archive is not read in order.
            if depth:
                copy.write(start)
                shutil.copyfileobj(file, copy)
                file = copy
            file.seek(0)
            if opener:
                self.scan(opener(file), depth + 1)
            elif is_zip:
                self._scan_zip(file, depth)
            else:
                self._scan_tar(file, depth)

    def _scan_zip(self, file: IO[bytes], depth: int) -> None:
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                with archive.open(member) as content:
                    self.scan(content, depth + 1)

    def _scan_tar(self, file: IO[bytes], depth: int) -> None:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                self.search(os.fsencode(member.linkname))
                if member.isfile() and (content := archive.extractfile(member)):
                    self.scan(content, depth + 1)
