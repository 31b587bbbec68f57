"""Rewrite a Mach-O file's load commands in the room that its linker left, so that no code moves."""

import mmap
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from shipway.errors import ShipwayError

Bytes = bytes | mmap.mmap

SEGMENT, SEGMENT_64, ID, RPATH = 0x1, 0x19, 0xD, 0x8000001C
LOADS = (0xC, 0x20, 0x80000018, 0x8000001F, 0x80000023)


def slice_offsets(content: Bytes) -> list[int]:
    magic, count = struct.unpack_from(">II", content)
    if layout := {0xCAFEBABE: ">8xI8x", 0xCAFEBABF: ">8xQ16x"}.get(magic):
        return [struct.unpack_from(layout, content, 8 + index * struct.calcsize(layout))[0] for index in range(count)]
    return [0]


def commands(content: Bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """The kind and the bytes of each load command of the slice at `start`."""
    position = start + _header_size(content, start)
    for _ in range(struct.unpack_from("<I", content, start + 16)[0]):
        kind, size = struct.unpack_from("<II", content, position)
        if size < 8:
            raise struct.error("a load command has no size")
        yield kind, content[position : position + size]
        position += size


def rewrite(path: Path, name: str | None, renamed: Mapping[str, str], search_paths: Sequence[str]) -> None:
    try:
        _rewrite(path, name, renamed, search_paths)
    except (struct.error, IndexError, ValueError, OverflowError):
        raise ShipwayError(f"{path.name} has damaged load commands. Build or download it again.") from None


def _rewrite(path: Path, name: str | None, renamed: Mapping[str, str], search_paths: Sequence[str]) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        for start in slice_offsets(content):
            old = list(commands(content, start))
            new = [_renamed(kind, command, name, renamed) for kind, command in old if kind != RPATH]
            new += [_with_text(struct.pack("<III", RPATH, 0, 12), entry) for entry in search_paths]
            table, header = b"".join(new), _header_size(content, start)
            # Signing an unsigned file adds an LC_CODE_SIGNATURE command, which needs room too.
            reserved = 0 if any(kind == 0x1D for kind, _ in old) else 16
            if header + len(table) + reserved > min(_section_offsets(old), default=0):
                raise ShipwayError(
                    f"{path.name} has no room in its header for relative search paths. "
                    "Link it with -Wl,-headerpad_max_install_names."
                )
            table = table.ljust(sum(len(command) for _, command in old), b"\0")
            content[start + header : start + header + len(table)] = table
            struct.pack_into("<II", content, start + 16, len(new), sum(map(len, new)))


def _header_size(content: Bytes, start: int) -> int:
    return 32 if content[start] == 0xCF else 28


def _renamed(kind: int, command: bytes, name: str | None, renamed: Mapping[str, str]) -> bytes:
    if kind != ID and kind not in LOADS:
        return command
    offset = struct.unpack_from("<I", command, 8)[0]
    text = name if kind == ID else renamed.get(os.fsdecode(command[offset:].partition(b"\0")[0]))
    return _with_text(command[:offset], text) if text else command


def _with_text(fields: bytes, text: str) -> bytes:
    command = fields + os.fsencode(text) + b"\0"
    command += bytes(-len(command) % 8)
    return command[:4] + struct.pack("<I", len(command)) + command[8:]


def _section_offsets(table: Sequence[tuple[int, bytes]]) -> Iterator[int]:
    for kind, command in table:
        if kind in (SEGMENT, SEGMENT_64):
            first, size, field = (72, 80, 48) if kind == SEGMENT_64 else (56, 68, 40)
            offsets = [struct.unpack_from("<I", command, at + field)[0] for at in range(first, len(command), size)]
            offsets.append(struct.unpack_from("<40xQ" if kind == SEGMENT_64 else "<32xI", command)[0])
            yield from filter(None, offsets)
