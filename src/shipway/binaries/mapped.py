"""Read a binary's tables in place, so that only the pages that hold them are loaded."""

import mmap
import struct
from collections.abc import Callable
from pathlib import Path

from shipway.binaries.binary import Binary


def read(path: Path, describe: Callable[[mmap.mmap], Binary]) -> Binary | None:
    """Map the file and call `describe`. Return None if a table lies outside the file, or on a ValueError."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            return describe(content)
        except (struct.error, IndexError, ValueError, OverflowError):
            return None


def text_at(content: bytes | mmap.mmap, at: int) -> str:
    if (end := content.find(b"\0", at)) < 0:
        raise ValueError("a name has no end")
    return content[at:end].decode(errors="surrogateescape")
