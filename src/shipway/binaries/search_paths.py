"""Search paths that are relative to the binary that holds them."""

import posixpath
import re

from shipway.binaries.binary import Format

_OWN_FOLDER = re.compile(r"(?:\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")
_PROGRAM_FOLDER = re.compile(r"@executable_path(?=/|$)")


def is_relative(entry: str) -> bool:
    return bool(_OWN_FOLDER.match(entry) or _PROGRAM_FOLDER.match(entry))


def expand(entry: str, folder: str, program_folder: str | None) -> str | None:
    """Return the folder that a relative search path names for a binary in `folder`, or None if it is not relative."""
    for anchor, start in ((_OWN_FOLDER, folder), (_PROGRAM_FOLDER, program_folder)):
        if start is not None and (found := anchor.match(entry)):
            return posixpath.normpath((start or ".") + entry[found.end() :])
    return None


def relative_entry(kind: Format, relative: str) -> str:
    anchor = "@loader_path" if kind == "Mach-O" else "$ORIGIN"
    return anchor if relative == "." else f"{anchor}/{relative}"
