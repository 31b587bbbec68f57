"""Mach-O code signatures: macOS kills a process whose code does not match its signature."""

import hashlib
import mmap
import struct
from pathlib import Path
from typing import IO

from shipway.binaries.binary import Binary
from shipway.binaries.macho_commands import Bytes, commands, slice_offsets
from shipway.errors import ShipwayError
from shipway.system import child_python

_CODE_SIGNATURE, _CODE_DIRECTORY, _ARM64 = 0x1D, 0xFADE0C02, 0x100000C
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}
_SIGNER = "from repairwheel.macos import machosign; machosign.ad_hoc_sign(sys.argv[1])"


def sign(path: Path) -> None:
    """Sign ad hoc, as the linker does. The signer loads the whole file, so a child process runs it to free memory."""
    result = child_python.capture(_SIGNER, path)
    if result.code:
        cause = result.errors.strip().rpartition("\n")[2] or f"status {result.code}"
        raise ShipwayError(f"{path.name} could not be signed ({cause}). Link it with -Wl,-headerpad_max_install_names.")


def would_be_refused(path: Path, binary: Binary) -> bool:
    """Whether macOS would refuse the file: changed since signing, or unsigned arm64 code. Any signer is accepted."""
    if binary.format != "Mach-O":
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            return not all(_is_accepted(file, content, start) for start in slice_offsets(content))
        except (struct.error, KeyError):
            return True


def _is_accepted(file: IO[bytes], content: Bytes, start: int) -> bool:
    command = next((command for kind, command in commands(content, start) if kind == _CODE_SIGNATURE), None)
    if command is None:
        return bool(struct.unpack_from("<I", content, start + 4)[0] != _ARM64)
    blobs = start + struct.unpack_from("<I", command, 8)[0]
    count = struct.unpack_from(">I", content, blobs + 8)[0]
    blob_offsets = [blobs + struct.unpack_from(">I", content, blobs + 16 + 8 * index)[0] for index in range(count)]
    directories = [at for at in blob_offsets if struct.unpack_from(">I", content, at)[0] == _CODE_DIRECTORY]
    return bool(directories) and all(_pages_match(file, content, start, directory) for directory in directories)


def _pages_match(file: IO[bytes], content: Bytes, start: int, directory: int) -> bool:
    hashes, pages, limit, size, algorithm, exponent = struct.unpack_from(">16xI8xIIBBxB", content, directory)
    page_size = 1 << exponent if exponent else limit
    file.seek(start)  # Read from the file, because pages read through the mmap would all stay in memory.
    for index in range(pages):
        page = file.read(max(min(page_size, limit - index * page_size), 0))
        at = directory + hashes + index * size
        if hashlib.new(_HASHES[algorithm], page).digest()[:size] != content[at : at + size]:
            return False
    return True
