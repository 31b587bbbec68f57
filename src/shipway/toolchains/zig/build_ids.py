"""Replace the identifiers into which zig's linkers hash the objects' paths and times.

The new ones stand for the code and the data alone. This file is copied into the cache beside driver.py.
"""

import hashlib
import struct
from pathlib import Path

_SEGMENT, _UUID, _SIGNATURE = 0x19, 0x1B, 0x1D
_END_OF_GUID = b"LLD PDB."


def replace_build_ids(path: Path) -> None:
    content = bytearray(path.read_bytes())
    if content[:4] == b"\xcf\xfa\xed\xfe":
        _mach_o(content)
    elif content[:2] == b"MZ":
        _pe(content, path.with_suffix(".pdb"))
    else:
        return
    path.write_bytes(content)


def _mach_o(content: bytearray) -> None:
    places, at, end = {}, 32, len(content)
    for _ in range(struct.unpack_from("<I", content, 16)[0]):
        kind, size = struct.unpack_from("<II", content, at)
        if kind == _SEGMENT and content[at + 8 : at + 18] == b"__LINKEDIT":
            end = struct.unpack_from("<Q", content, at + 40)[0]
        places[kind], at = at, at + size
    if _UUID not in places:
        return
    content[places[_UUID] + 8 : places[_UUID] + 24] = hashlib.sha256(content[at:end].lstrip(b"\0")).digest()[:16]
    if _SIGNATURE in places:  # zig's signature has one code directory, with a SHA-256 for each page.
        blobs = struct.unpack_from("<I", content, places[_SIGNATURE] + 8)[0]
        directory = blobs + struct.unpack_from(">I", content, blobs + 16)[0]
        hashes, exponent = struct.unpack_from(">16xI19xB", content, directory)
        for page in range((at >> exponent) + 1):
            digest = hashlib.sha256(content[page << exponent : (page + 1) << exponent]).digest()
            content[directory + hashes + 32 * page : directory + hashes + 32 * (page + 1)] = digest


def _pe(content: bytearray, symbols: Path) -> None:
    at = content.rfind(_END_OF_GUID) - 8
    if at < 4 or content[at - 4 : at] != b"RSDS":
        return
    # The time stamp may be a hash too. It stands in the header, and in each entry of the debug directory.
    field = struct.unpack_from("<I", content, 0x3C)[0] + 8
    stamp, content[field : field + 4] = bytes(content[field : field + 4]), bytes(4)
    near = max(at - 512, 0)
    content[near:at] = content[near:at].replace(bytes(4) + stamp + bytes(4), bytes(12))
    old, content[at : at + 8] = bytes(content[at : at + 16]), bytes(8)
    content[at : at + 8] = hashlib.sha256(content).digest()[:8]
    if symbols.is_file():
        symbols.write_bytes(symbols.read_bytes().replace(old, content[at : at + 16]))
