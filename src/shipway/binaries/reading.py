"""Tell whether a file is native code, and read it, loading only the tables that are needed."""

import mmap
import struct
from pathlib import Path
from typing import IO

from shipway.binaries import macho, pe
from shipway.binaries.binary import Binary, Format
from shipway.errors import ShipwayError

_ELF = b"\x7fELF"
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_UNIVERSAL = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_OLDEST_JAVA_CLASS = 45
_ELF_PROGRAM_OR_LIBRARY = (2, 3)
_ELF_GPU_CODE = (190, 224)
_MACH_O_PROGRAM_LIBRARY_OR_BUNDLE = (2, 6, 8)
_PE_CLR_DIRECTORY = 14


class DamagedBinary(ShipwayError):
    pass


def read_binary(path: Path) -> Binary | None:
    """Read a program or shared library. Any other file, even an object, Java class or .NET assembly, gives None."""
    found = format_of(path)
    if found is None:
        return None
    try:
        if found == "ELF":
            from shipway.binaries import elf  # Planning should not load pyelftools.

            return elf.read(path)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return macho.read(content) if found == "Mach-O" else pe.Image(content).describe(path)
    except (struct.error, IndexError, ValueError, OverflowError):
        raise DamagedBinary(f"{path} is a damaged or truncated {found} file. Build or download it again.") from None


def may_be_binary(start: bytes) -> bool:
    """Whether a file's first eight bytes could be those of native code."""
    if start.startswith(_UNIVERSAL):  # A Java class has the same magic, then its version in place of the slice count.
        return 0 < int.from_bytes(start[4:8], "big") < _OLDEST_JAVA_CLASS
    return start.startswith((_ELF, b"MZ", *_MACH_O))


def format_of(path: Path) -> Format | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(64)
        if not may_be_binary(start):
            return None
        try:
            if start.startswith(_ELF):
                kind, machine = struct.unpack_from(">HH" if start[5:6] == b"\2" else "<HH", start, 16)
                return "ELF" if kind in _ELF_PROGRAM_OR_LIBRARY and machine not in _ELF_GPU_CODE else None
            if start.startswith(b"MZ"):
                return "PE" if _is_native_pe(file, start) else None
            return "Mach-O" if _is_loadable_mach_o(file, start) else None
        except (struct.error, OverflowError, ValueError):
            return None


def _is_native_pe(file: IO[bytes], start: bytes) -> bool:
    file.seek(struct.unpack_from("<I", start, 60)[0])
    header = file.read(264)
    if not header.startswith(b"PE\0\0"):
        return False
    directories = 136 if header[24:26] == b"\x0b\x02" else 120
    if struct.unpack_from("<I", header, directories - 4)[0] <= _PE_CLR_DIRECTORY:
        return True
    return not struct.unpack_from("<I", header, directories + 8 * _PE_CLR_DIRECTORY)[0]


def _is_loadable_mach_o(file: IO[bytes], start: bytes) -> bool:
    if start.startswith(_UNIVERSAL):
        file.seek(struct.unpack_from(">I" if start.startswith(_UNIVERSAL[0]) else ">Q", start, 16)[0])
        start = file.read(16)
    return start.startswith(_MACH_O) and struct.unpack_from("<I", start, 12)[0] in _MACH_O_PROGRAM_LIBRARY_OR_BUNDLE
