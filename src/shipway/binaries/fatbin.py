"""The GPU architectures that nvcc embedded in a binary, named as nvcc does: sm_90 is machine code, compute_90 PTX."""

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

# __nv_relfatbin is for separable compilation. The last two are the same names as PE cuts them, to eight characters.
SECTIONS = (".nv_fatbin", "__nv_relfatbin", ".nv_fatb", "__nv_rel")

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # Magic, header size, size of the entries.
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # Kind, header size, payload size, architecture, flags.
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_ALIGNMENT = 8


def gpu_code(path: Path, sections: Iterable[tuple[int, int]]) -> frozenset[str]:
    """Read GPU architectures from (offset, size) sections. Only headers are read: size and compression don't matter."""
    found: set[str] = set()
    with path.open("rb") as file:
        length = path.stat().st_size
        for offset, size in sections:
            for start, end in _containers(file, offset, min(offset + size, length)):
                found.update(_entries(file, start, end))
    return frozenset(found)


def _containers(file: IO[bytes], position: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each source file's container, skipping the linker's padding between them."""
    while position + _CONTAINER.size <= end:
        file.seek(position)
        magic, header, size = _CONTAINER.unpack(file.read(_CONTAINER.size))
        if magic != _MAGIC or header < _CONTAINER.size:
            position += _ALIGNMENT
            continue
        yield position + header, min(position + header + size, end)
        position += header + size + -(header + size) % _ALIGNMENT


def _entries(file: IO[bytes], position: int, end: int) -> Iterator[str]:
    while position + _ENTRY.size <= end:
        file.seek(position)
        kind, header, size, architecture, flags = _ENTRY.unpack(file.read(_ENTRY.size))
        position += header + size
        if header < _ENTRY.size or position > end:
            return
        if kind in _KINDS:
            suffix = "".join(letter for flag, letter in _SUFFIXES.items() if flags & flag)
            yield f"{_KINDS[kind]}_{architecture}{suffix}"


def code_named(architecture: str) -> str | None:
    """Turn nvcc's or CMake's spelling of an architecture into a name such as sm_90, or None if it is neither."""
    if re.fullmatch(r"(sm|compute)_\d{2,3}[af]?", architecture):
        return architecture
    # A bare number asks only for machine code, because a device link drops the PTX.
    found = re.fullmatch(r"(\d{2,3}[af]?)(-real|-virtual)?", architecture)
    return f"{'compute' if found[2] == '-virtual' else 'sm'}_{found[1]}" if found else None


def in_order(codes: Iterable[str]) -> list[str]:
    """Sort GPU architectures with machine code before PTX, and the oldest GPU first."""
    return sorted(set(codes), key=lambda code: (not code.startswith("sm_"), int(re.sub(r"\D", "", code)), code))
