"""Write .zip and .tar.gz files whose bytes depend only on the files' names, content and execute bits."""

import gzip
import os
import shutil
import stat
import tarfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from shipway.system.files import is_link, walk

_OLDEST_ZIP_TIME = 315532800


def _members(top: Path, folders: bool) -> list[tuple[str, Path]]:
    paths = set(map(Path, walk(top)))
    if folders:
        paths |= {Path(folder) for folder, _, _ in os.walk(top)} - {top}
    return sorted((path.relative_to(top).as_posix(), path) for path in paths)


def _mode(path: Path) -> int:
    if is_link(path):
        return stat.S_IFLNK | 0o777
    if path.is_dir():
        return stat.S_IFDIR | 0o755
    return stat.S_IFREG | (0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)


def write_zip(
    top: Path, file: Path, epoch: int, *, folders: bool = False, rank: Callable[[str], int] = lambda name: 0
) -> None:
    """Zip everything below `top`, in the order of `rank` and then of name."""
    moment = time.gmtime(max(epoch, _OLDEST_ZIP_TIME))[:6]
    with zipfile.ZipFile(file, "w") as archive:
        for name, path in sorted(_members(top, folders), key=lambda member: rank(member[0])):
            mode = _mode(path)
            entry = zipfile.ZipInfo(f"{name}/" if stat.S_ISDIR(mode) else name, moment)
            entry.create_system, entry.external_attr = 3, mode << 16
            if not stat.S_ISREG(mode):
                archive.writestr(entry, path.readlink().as_posix() if stat.S_ISLNK(mode) else "")
                continue
            entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, path.stat().st_size
            with path.open("rb") as source, archive.open(entry, "w") as destination:
                shutil.copyfileobj(source, destination, 1 << 20)


def gzip_writer(file: BinaryIO) -> gzip.GzipFile:
    """Compress into `file`, with neither a name nor a time in the gzip header."""
    return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)


def write_tar(top: Path, file: Path, epoch: int) -> None:
    """Pack all that is below `top` as a .tar.gz file, with `epoch` as the time of every member."""
    with file.open("wb") as raw, gzip_writer(raw) as compressed:
        stream_tar(top, compressed, epoch)


def stream_tar(top: Path, stream: Any, epoch: int) -> None:
    """The same into a stream, which only has to take `write`."""
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 16) as archive:
        for name, path in _members(top, folders=True):
            mode, entry = _mode(path), tarfile.TarInfo(name)
            entry.mode, entry.mtime = stat.S_IMODE(mode), epoch
            if stat.S_ISREG(mode):
                entry.size = path.stat().st_size
                with path.open("rb") as source:
                    archive.addfile(entry, source)
                continue
            if stat.S_ISLNK(mode):
                entry.type, entry.linkname = tarfile.SYMTYPE, path.readlink().as_posix()
            else:
                entry.type = tarfile.DIRTYPE
            archive.addfile(entry)
