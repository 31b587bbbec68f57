"""The ways in which a process can use a path, as bits that are combined."""

from collections.abc import Mapping

PRESENCE = 1
"""It asked whether something is there, or where a link points."""
STATUS = 2
"""It asked for the size or the times, from which tools such as Make tell that the content has changed."""
READ = 4
LISTED = 8
WRITTEN = 16
"""It wrote, made, removed or touched it."""
MOVED = 32
"""It renamed something to or from the path, and so also wrote all that is below."""
ABSENT = 64
"""Nothing was there at the first use."""

USED = PRESENCE | STATUS | READ | LISTED


def add(accesses: dict[str, int], path: str, later: int) -> None:
    """Add later uses of a path. What a process reads of a file that it has written itself is no input."""
    known = accesses.get(path)
    if known is None:
        accesses[path] = later
    elif known & USED:
        accesses[path] = known | (later & ~ABSENT)
    else:
        accesses[path] = known | (later & (LISTED | WRITTEN | MOVED))


def having(accesses: Mapping[str, int], use: int) -> set[str]:
    return {path for path, uses in accesses.items() if uses & use}


def is_created(uses: int) -> bool:
    return uses & (ABSENT | WRITTEN) == ABSENT | WRITTEN
