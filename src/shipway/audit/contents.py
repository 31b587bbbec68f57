"""Read an artifact in one pass. Nothing is written under a name that the artifact chose, and no link is made."""

import hashlib
import lzma
import os
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from shipway.binaries.binary import Binary
from shipway.binaries.reading import DamagedBinary, format_of, may_be_binary, read_binary
from shipway.binaries.signature import would_be_refused
from shipway.binaries.strings import texts_from, texts_in
from shipway.errors import ShipwayError, UsageError
from shipway.system.cloning import LFS_POINTER

Kind = Literal["wheel", "jar", "aar", "nuget", "archive", "program"]

LIBRARY_NAME = re.compile(r".+\.(so(\.\d+)*|dylib|dll|pyd|jnilib)", re.IGNORECASE)

_ZIP_KINDS: dict[str, Kind] = {".whl": "wheel", ".jar": "jar", ".aar": "aar", ".nupkg": "nuget", ".zip": "archive"}
_TAR = re.compile(r".*\.(tar(\.\w+)?|tgz|tbz2|txz)")
_INSTALLED_AT_THE_TOP = re.compile(r"^[^/]+\.data/(platlib|purelib)/")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|cuh|inl|ipp)$")
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(\w+)(.*)")
_REST_OF_A_PATH = rb"(?![\w.-])[^\0\s\"';:,)%]*"
# Files that are for the tools of whoever builds on the artifact, and that no running program opens.
_NEVER_READ = re.compile(r"\.(a|lib|o|obj|pdb|debug)$|\.dist-info/")
# Texts of GCC's and of LLVM's library for counting.
_COVERAGE_MARKS = (b"GCOV_PREFIX_STRIP", b"LLVM_PROFILE_NO_MMAP")
_MAX_TEXT_BYTES = 4 * 2**20
_MAX_LINK_BYTES = 1024
_MAX_LINK_HOPS = 40
_READ_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)


@dataclass
class Contents:
    """What an artifact holds, by paths with forward slashes. A wheel's paths are those that it installs to."""

    name: str
    kind: Kind
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of every regular file, in bytes."""
    folders: set[str] = field(default_factory=lambda: {""})
    links: dict[str, str] = field(default_factory=dict)
    binaries: dict[str, Binary] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)
    """The SHA-256 of each binary."""
    damaged: list[str] = field(default_factory=list)
    badly_signed: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """The text of CMake and pkg-config files, Python files that add a DLL folder, and tiny files named as libraries."""

    members: dict[str, str] = field(default_factory=dict)
    """The name in the zip file of each binary."""
    includes: dict[str, list[tuple[str, bool]]] = field(default_factory=dict)
    """What each header of an archive always includes, and whether it does so in quotes."""
    has_requirements: bool = False
    """Whether it is a wheel that requires other packages."""
    lfs_pointers: list[str] = field(default_factory=list)
    counting_coverage: set[str] = field(default_factory=set)
    private: tuple[bytes, ...] = ()
    """The folders of the machine that built it."""
    private_paths: dict[str, set[str]] = field(default_factory=dict)
    """The paths within those folders that each file names."""

    def resolve(self, path: str) -> str | None:
        """The file or folder that `path` leads to through any links, if it is in the artifact."""
        pending, here, hops = path.split("/")[::-1], "", 0
        while pending:
            part = pending.pop()
            if here not in self.folders or (part == ".." and not here):
                return None
            if part == "..":
                step = posixpath.dirname(here)
            else:
                step = here if part in ("", ".") else posixpath.join(here, part)
            if step not in self.links:
                here = step
                continue
            hops += 1
            if self.links[step].startswith("/") or hops > _MAX_LINK_HOPS:
                return None
            pending += self.links[step].split("/")[::-1]
        return here if here in self.sizes or here in self.folders else None


def read_contents(artifact: Path, private: Sequence[Path] = ()) -> Contents:
    """Read the artifact, and note where its files name one of the `private` folders."""
    folders = tuple(dict.fromkeys(os.fsencode(folder.as_posix()) for folder in private))
    if not artifact.is_file():
        raise UsageError(f"{artifact} is not a file. Name a wheel, archive, JAR, NuGet package or program.")
    zip_kind = _ZIP_KINDS.get(artifact.suffix.lower())
    if not zip_kind and not _TAR.fullmatch(artifact.name.lower()):
        if format_of(artifact) is None:
            raise UsageError(
                f"{artifact.name} is neither a package nor a native binary. "
                f"Name a program, a library, or one of {', '.join(_ZIP_KINDS)} and .tar.*."
            )
        contents = Contents(artifact.name, "program", {artifact.name: artifact.stat().st_size}, private=folders)
        _add_binary(contents, artifact.name, artifact)
        return contents
    import zstandard

    contents = Contents(artifact.name, zip_kind or "archive", private=folders)
    with tempfile.TemporaryDirectory(prefix="shipway-audit-") as folder, artifact.open("rb") as file:
        try:
            if zip_kind:
                _read_zip(contents, file, Path(folder, "binary"))
            else:
                is_zstd = artifact.suffix.lower() == ".zst"
                stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True) if is_zstd else file
                _read_tar(contents, stream, Path(folder, "binary"))
        except (*_READ_ERRORS, zstandard.ZstdError) as error:
            raise ShipwayError(f"{artifact.name} cannot be read ({error}). Build or download it again.") from None
    contents.binaries = dict(sorted(contents.binaries.items()))
    return contents


def _read_zip(contents: Contents, file: IO[bytes], scratch: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            path = _register_path(contents, entry.filename.replace("\\", "/"))
            if entry.filename.endswith(("/", "\\")):
                contents.folders.add(path)
                continue
            with archive.open(entry) as member:
                if stat.S_ISLNK(entry.external_attr >> 16):
                    contents.links[path] = member.read(_MAX_LINK_BYTES).decode(errors="replace")
                else:
                    _add_file(contents, path, entry.file_size, member, scratch)
            if path in contents.binaries:
                contents.members[path] = entry.filename


def _read_tar(contents: Contents, file: IO[bytes], scratch: Path) -> None:
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for entry in archive:
            path = _register_path(contents, entry.name)
            if entry.isdir():
                contents.folders.add(path)
            elif entry.issym():
                contents.links[path] = entry.linkname
            elif entry.islnk():
                first = _register_path(contents, entry.linkname)
                contents.sizes[path] = 0
                if first in contents.binaries:
                    contents.binaries[path] = contents.binaries[first]
            elif member := archive.extractfile(entry):
                _add_file(contents, path, entry.size, member, scratch)


def _register_path(contents: Contents, name: str) -> str:
    path = posixpath.normpath("/" + name.lstrip("/"))[1:]
    if contents.kind == "wheel":
        path = _INSTALLED_AT_THE_TOP.sub("", path)
    folder = path
    while folder := posixpath.dirname(folder):
        contents.folders.add(folder)
    return path


def _add_file(contents: Contents, path: str, size: int, member: IO[bytes], scratch: Path) -> None:
    contents.sizes[path] = size
    start = member.read(8)
    if may_be_binary(start):
        with scratch.open("wb") as copy:
            copy.write(start)
            shutil.copyfileobj(member, copy, 2**20)
        _add_binary(contents, path, scratch)
        return
    if path.endswith(".dist-info/METADATA"):
        contents.has_requirements |= b"\nRequires-Dist:" in start + member.read(_MAX_TEXT_BYTES)
        return
    is_header = contents.kind == "archive" and _HEADER.search(path)
    is_kept = path.endswith((".cmake", ".pc", ".py")) or (size < _MAX_LINK_BYTES and LIBRARY_NAME.fullmatch(path))
    is_searched = contents.private and size <= _MAX_TEXT_BYTES and not _NEVER_READ.search(path)
    if not (is_header or is_kept or is_searched or start == LFS_POINTER[:8]):
        return
    content = start + member.read(_MAX_TEXT_BYTES)
    if content.startswith(LFS_POINTER) and size < _MAX_LINK_BYTES:
        contents.lfs_pointers.append(path)
    if is_searched:
        _note_private(contents, path, set(texts_in(content, contents.private, _REST_OF_A_PATH)))
    if is_header:
        contents.includes[path] = list(_unconditional_includes(content))
    elif is_kept and (not path.endswith(".py") or b"add_dll_directory" in content):
        contents.texts[path] = content.decode(errors="replace")


def _note_private(contents: Contents, path: str, texts: set[bytes]) -> None:
    if named := {os.fsdecode(text) for text in texts if text.startswith(contents.private)}:
        contents.private_paths[path] = named


def _unconditional_includes(header: bytes) -> Iterator[tuple[str, bool]]:
    directives = _DIRECTIVE.findall(re.sub(rb"(?s)/\*.*?\*/", b"", header))
    directives = [each for each in directives if each[0] != b"pragma"]
    has_guard = [name[:2] for name, _ in directives[:2]] == [b"if", b"de"] and directives[-1][0] == b"endif"
    depth = -1 if has_guard else 0
    for name, rest in directives:
        depth += name.startswith(b"if") - (name == b"endif")
        if name == b"include" and depth <= 0 and (found := re.match(rb'\s*(["<])([^">]+)', rest)):
            yield found[2].decode(errors="replace"), found[1] == b'"'


def _add_binary(contents: Contents, path: str, file: Path) -> None:
    try:
        binary = read_binary(file)
    except DamagedBinary:
        contents.damaged.append(path)
        return
    if binary:
        contents.binaries[path] = binary
        with file.open("rb") as opened:
            contents.digests[path] = hashlib.file_digest(opened, "sha256").digest()
        texts = texts_from(file, binary, (*contents.private, *_COVERAGE_MARKS), _REST_OF_A_PATH)
        _note_private(contents, path, texts)
        if any(text.startswith(_COVERAGE_MARKS) for text in texts):
            contents.counting_coverage.add(path)
        if would_be_refused(file, binary):
            contents.badly_signed.append(path)
