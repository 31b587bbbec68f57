"""Unpack an untrusted archive into a folder that it cannot reach out of.

Symlinks are made last, after each is shown to stay inside, so nothing is ever written through one.
"""

import bz2
import contextlib
import errno
import gzip
import lzma
import os
import re
import stat
import struct
import tarfile
import tempfile
import time
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote

from shipway.errors import ShipwayError
from shipway.net.http import looks_like_html
from shipway.system.files import remove

MAX_UNPACKED_BYTES = 100 * 10**9
MAX_ENTRIES = 2_000_000
MAX_LINK_HOPS = 40

_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")
_ZIPS = (".zip", ".whl", ".nupkg", ".conda")
_CHUNK_BYTES = 2**20
_WINDOWS = os.name == "nt"
_NOT_ON_WINDOWS = re.compile(r'(?is).*[<>:"|?*\x00-\x1f].*|.*[. ]|(con|conin\$|conout\$|prn|nul|com\d|lpt\d|aux) *')
_DAMAGE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError)

_Parts = tuple[str, ...]


class _Refused(Exception):
    def __init__(self, cause: str, remedy: str = "Check where it came from, and use one without such entries") -> None:
        self.cause, self.remedy = cause, remedy


def is_archive(name: str) -> bool:
    return name.lower().endswith(_TARS + _ZIPS)


def unpack(archive: Path, destination: Path, *, name: str, strip_top: bool = True) -> None:
    """Fill the new or empty `destination`, which is left empty on failure. `name` gives the format."""
    if not is_archive(name):
        raise ShipwayError(f"{name} is not a known kind of archive. Use one of {', '.join(_TARS + _ZIPS)}.")
    start = b""
    try:
        destination.mkdir(parents=True, exist_ok=True)
        if any(destination.iterdir()):
            raise _Refused(f"{destination} is not empty", "Remove that folder")
        with archive.open("rb") as file, contextlib.ExitStack() as on_failure:
            on_failure.callback(_clear, destination)
            start = file.read(1024)
            file.seek(0)
            tree = _Tree(Path(tempfile.mkdtemp(prefix=".", dir=destination)))
            read = _read_zip if name.lower().endswith(_ZIPS) else _read_tar
            read(file, name.lower(), tree)
            tree.move_to(destination, strip_top and not name.lower().endswith(".conda"))
            tree.make_symlinks()
            on_failure.pop_all()
    except (_Refused, OSError, RuntimeError, *_DAMAGE_ERRORS) as error:
        cause, remedy = _explain(error, start, destination)
        raise ShipwayError(f"{name} cannot be unpacked: {cause}. {remedy}.") from error


def _clear(folder: Path) -> None:
    for child in list(folder.iterdir()):
        remove(child)


def _explain(error: Exception, start: bytes, destination: Path) -> tuple[str, str]:
    if isinstance(error, _Refused):
        return error.cause, error.remedy
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk that holds {destination} is full", "Free some space, or move the cache with SHIPWAY_CACHE"
    if isinstance(error, FileExistsError | NotADirectoryError | IsADirectoryError):
        return f"{error.filename} would be both a file and a folder", "Check the archive and the destination"
    # gzip and bz2 report damage as an OSError without a number, and a damaged zip seeks to before its start.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return str(error), "Check that path, or move the cache with SHIPWAY_CACHE"
    if looks_like_html(start):
        return "it is an HTML page", "Check that the address names the file itself and needs no sign-in"
    if isinstance(error, RuntimeError):
        return f"it is encrypted or uses an unsupported feature ({error})", "Repack it as a plain zip or tar"
    return f"it is damaged or truncated ({error})", "Download it again, and check its source if that does not help"


class _Tree:
    """The folder being filled, and the symlinks still to be made in it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.symlinks: dict[_Parts, str] = {}
        self.size = self.entries = 0

    def count(self, *, size: int = 0, entries: int = 0) -> None:
        self.size += size
        self.entries += entries
        if self.size > MAX_UNPACKED_BYTES or self.entries > MAX_ENTRIES:
            limit = f"{MAX_ENTRIES:,} entries" if self.entries > MAX_ENTRIES else f"{MAX_UNPACKED_BYTES:,} bytes"
            raise _Refused(f"it holds more than the limit of {limit}", "Check where it came from, or split it")

    def _make_folder(self, path: Path) -> None:
        if not path.is_dir():
            self._make_folder(path.parent)
            self.count(entries=1)
            path.mkdir()

    def _make_room(self, parts: _Parts) -> Path:
        """Make room for an entry. An earlier one is unlinked, not overwritten, as it may be a hard link."""
        if not parts:
            raise _Refused("it has an entry without a name")
        self.count(entries=1)
        path = self.root.joinpath(*parts)
        self._make_folder(path.parent)
        if path.is_dir():
            raise _Refused(f"{'/'.join(parts)!r} is both a folder and a file or link")
        path.unlink(missing_ok=True)
        self.symlinks.pop(parts, None)
        return path

    def add_folder(self, name: str) -> None:
        path = self.root.joinpath(*_split(name))
        self.count(entries=1 if path.is_dir() else 0)  # A new folder is counted when it is made.
        self._make_folder(path)

    def add_file(self, parts: _Parts, source: IO[bytes], mode: int, modified: float) -> None:
        path, mode = self._make_room(parts), 0o755 if mode & 0o111 else 0o644
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            while chunk := source.read(_CHUNK_BYTES):
                self.count(size=len(chunk))
                file.write(chunk)
        with contextlib.suppress(OverflowError, ValueError, OSError):
            os.utime(path, (modified, modified))

    def add_symlink(self, name: str, target: str) -> None:
        if not target or len(target) > 4096 or _is_absolute(target):
            raise _Refused(f"the link {name!r} points outside its folder, to {target[:200]!r}")
        self._make_room(parts := _split(name))
        self.symlinks[parts] = target

    def add_hard_link(self, name: str, target: str) -> None:
        parts, original = _split(name), _split(target)
        if original in self.symlinks:
            self.add_symlink(name, self.symlinks[original])
        elif not (source := self.root.joinpath(*original)).is_file():
            raise _Refused(f"the hard link {name!r} names {target!r}, which is not a file before it")
        elif parts != original:
            try:
                self._make_room(parts).hardlink_to(source)
            except (OSError, NotImplementedError):
                self._copy(source, parts)

    def _copy(self, source: Path, parts: _Parts) -> None:
        if source.is_dir():
            self._make_folder(self.root.joinpath(*parts))
            for child in source.iterdir():
                self._copy(child, (*parts, child.name))
        elif source.exists():
            with source.open("rb") as file:
                self.add_file(parts, file, source.stat().st_mode, source.stat().st_mtime)

    def move_to(self, destination: Path, strip_top: bool) -> None:
        for parts in self.symlinks:
            if self.root.joinpath(*parts).is_dir():
                raise _Refused(f"it writes through its link {'/'.join(parts)!r}")
        # Archivers on macOS put metadata beside the top folder.
        tops = [each for each in self.root.iterdir() if each.name != "__MACOSX" and not each.name.startswith("._")]
        source = self.root
        if strip_top and len(tops) == 1 and tops[0].is_dir() and all(len(parts) > 1 for parts in self.symlinks):
            source = tops[0]
            self.symlinks = {parts[1:]: to for parts, to in self.symlinks.items() if parts[0] == source.name}
        for child in list(source.iterdir()):
            child.rename(destination / child.name)
        remove(self.root)
        self.root = destination

    def _resolve(self, link: _Parts) -> _Parts:
        """Return where a link leads. Unlike realpath, refuse a path out and back in, which a move would break."""
        here, ahead, hops = link[:-1], [link[-1]], 0
        while ahead:
            step = ahead.pop()
            if step == "..":
                # A name that is not a folder yet may be a link spelt in another case, whose parent is elsewhere.
                if not here or not self.root.joinpath(*here).is_dir():
                    raise _Refused(f"the link {'/'.join(link)!r} points outside its folder, to {self.symlinks[link]!r}")
                here = here[:-1]
            elif target := self.symlinks.get((*here, step)):
                if (hops := hops + 1) > MAX_LINK_HOPS:
                    raise _Refused(f"the link {'/'.join(link)!r} leads in a circle")
                ahead += reversed(_components(target))
            else:
                here = (*here, step)
        return here

    def make_symlinks(self) -> None:
        copies = {}
        for link, end in {link: self._resolve(link) for link in self.symlinks}.items():
            target = self.symlinks[link].replace("/", os.sep)
            try:
                self.root.joinpath(*link).symlink_to(target, target_is_directory=self.root.joinpath(*end).is_dir())
            except FileExistsError:
                remedy = "Move the cache to a case-sensitive disk with SHIPWAY_CACHE"
                raise _Refused(f"{'/'.join(link)!r} differs from another entry only by case", remedy) from None
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                    raise
                copies[link] = end
        while copies:
            # A folder is copied only once the links in it have been.
            waiting = {link[:depth] for link in copies for depth in range(len(link))}
            if not (ready := [link for link, end in copies.items() if end not in waiting]):
                cause = f"the link {'/'.join(min(copies))!r} can be neither made nor replaced by a copy"
                raise _Refused(cause, "Allow symlinks, on Windows by turning on Developer Mode")
            for link in ready:
                self._copy(self.root.joinpath(*copies.pop(link)), link)


def _is_absolute(name: str) -> bool:
    return re.match(r"[/\\]|(\./)*[A-Za-z]:", name) is not None


def _components(name: str) -> list[str]:
    steps = [step for step in (name.replace("\\", "/") if _WINDOWS else name).split("/") if step not in ("", ".")]
    for step in steps:
        if step != ".." and ".." in step.split("\\"):
            raise _Refused(f"{name!r} leads outside its folder")
        if step != ".." and _WINDOWS and _NOT_ON_WINDOWS.fullmatch(step):
            raise _Refused(f"Windows does not allow the name {name!r}", "Use an archive that was made for Windows")
    return steps


def _split(name: str) -> _Parts:
    if _is_absolute(name) or ".." in (steps := _components(name)):
        raise _Refused(f"{name!r} leads outside its folder")
    return tuple(steps)


class _TarStream:
    """Keeps tarfile from reading a forged header into memory whole, and remembers what it read last."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.tell, self.last = stream, stream.tell, b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 16 * _CHUNK_BYTES:
            raise tarfile.ReadError("a header has an impossible size")
        self.last = self.stream.read(size)
        return self.last

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise tarfile.ReadError("a header has an impossible size")
        return self.stream.seek(position)


def _decompress(file: IO[bytes], name: str) -> Any:
    """Open a tar's stream by its content, because a .tar.gz is sometimes saved unzipped or is really another kind."""
    start = file.read(512)
    file.seek(0)
    if start[257:262] == b"ustar":
        return file
    for magic, opener in ((b"\x1f\x8b", gzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ", lzma.open)):
        if start.startswith(magic):
            return opener(file)
    if start.startswith(b"\x28\xb5\x2f\xfd") or name.endswith(".zst"):
        import zstandard

        # Allow the window of `zstd --long=31`. The memory is taken only if the file asks for it.
        return zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(file, read_across_frames=True)
    return file


def _read_tar(file: IO[bytes], name: str, tree: _Tree) -> None:
    import zstandard

    try:
        with _decompress(file, name) as plain:
            stream = _TarStream(plain)
            tar = tarfile.TarFile(fileobj=cast("IO[bytes]", stream), encoding="utf-8")
            while member := tar.next():
                cast("Any", tar).members.clear()  # It would otherwise keep every header in memory.
                if member.isdir():
                    tree.add_folder(member.name)
                elif member.issym():
                    tree.add_symlink(member.name, member.linkname)
                elif member.islnk():
                    tree.add_hard_link(member.name, member.linkname)
                elif content := tar.extractfile(member):
                    tree.add_file(_split(member.name), content, member.mode, member.mtime)
                else:
                    tree.count(entries=1)  # Devices and pipes are left out.
            # tarfile takes a cut or damaged header for the end, and stops before the compressor's checksum.
            if stream.last != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("its end marker is missing")
            while chunk := plain.read(_CHUNK_BYTES):
                tree.count(size=len(chunk))
    except zstandard.ZstdError as error:
        raise tarfile.ReadError(error) from error


def _read_zip(file: IO[bytes], name: str, tree: _Tree) -> None:
    with zipfile.ZipFile(file) as archive:
        if name.endswith(".conda"):
            for part in ("pkg", "info"):
                found = [each for each in archive.namelist() if re.fullmatch(rf"{part}-.*\.tar\.zst", each)]
                if len(found) != 1:
                    raise zipfile.BadZipFile(f"it needs one {part}-*.tar.zst")
                with archive.open(found[0]) as inner:
                    _read_tar(inner, found[0], tree)
            return
        for entry in archive.infolist():
            # NuGet percent-encodes names, and older Windows archivers separate them with backslashes.
            path = (unquote(entry.filename) if name.endswith(".nupkg") else entry.filename).replace("\\", "/")
            mode = entry.external_attr >> 16
            with archive.open(entry) as content:
                if path.endswith("/") or stat.S_ISDIR(mode):
                    tree.add_folder(path)
                elif stat.S_ISLNK(mode):
                    tree.add_symlink(path, content.read(4097).decode())
                else:
                    tree.add_file(_split(path), content, mode, _zip_time(entry))


def _zip_time(entry: zipfile.ZipInfo) -> float:
    """The exact time from the "UT" field if there is one; the header has only local time in steps of 2 s."""
    extra = entry.extra
    while len(extra) >= 9:
        kind, size, flags, seconds = struct.unpack_from("<2sHBI", extra)
        if kind == b"UT" and size >= 5 and flags & 1:
            return float(seconds)
        extra = extra[4 + size :]
    return time.mktime((*entry.date_time, 0, 0, -1))
