"""Match relative paths against the globs of the settings.

pathspec and wcmatch are not used: they give `[` a meaning, and took four and five times as long on 100,000 paths.
"""

import functools
import posixpath
import re
from collections.abc import Callable, Sequence

_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# A regular expression is fastest, but each star multiplies its backtracking.
_MAX_STARS_IN_A_REGEX = 3


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?")


@functools.cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Compile globs into a predicate for paths with forward slashes.

    `*` stays within a folder and `**` does not. A folder matches all below it. A leading `!` excludes paths.
    """
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    is_wanted = _any_of(["."] if unwanted and not wanted else wanted)
    if not unwanted:
        return is_wanted
    is_unwanted = _any_of(unwanted)
    return lambda path: is_wanted(path) and not is_unwanted(path)


def _any_of(patterns: Sequence[str]) -> Callable[[str], bool]:
    expressions, with_many_stars = [], []
    for pieces in map(_pieces, patterns):
        if sum("*" in piece for piece in pieces) > _MAX_STARS_IN_A_REGEX:
            with_many_stars.append(pieces)
        else:
            expressions.append("".join(_TOKENS.get(piece) or re.escape(piece) for piece in pieces) + "(?:/.*)?")
    match = re.compile("|".join(expressions) or "(?!)", re.DOTALL).fullmatch
    if not with_many_stars:
        return lambda path: match(path) is not None
    return lambda path: match(path) is not None or any(_matches(pieces, path) for pieces in with_many_stars)


def _pieces(pattern: str) -> list[str]:
    pattern = posixpath.normpath(pattern.replace("\\", "/"))
    return ["**"] if pattern == "." else list(filter(None, re.split(r"(\*\*/|\*\*|\*|\?)", pattern)))


def _matches(pieces: Sequence[str], path: str) -> bool:
    """Match a glob without backtracking, by tracking every position in the path that the pieces so far can reach."""
    positions = {0}
    for piece in pieces:
        onward = range(min(positions), len(path))
        if piece == "?":
            positions = {at + 1 for at in positions if path[at : at + 1] not in ("", "/")}
        elif piece == "*":
            for at in onward:
                if at in positions and path[at] != "/":
                    positions.add(at + 1)
        elif piece in _TOKENS:
            positions |= {at + 1 for at in onward if piece == "**" or path[at] == "/"}
        else:
            positions = {at + len(piece) for at in positions if path.startswith(piece, at)}
        if not positions:
            return False
    return any(path[at : at + 1] in ("", "/") for at in positions)
