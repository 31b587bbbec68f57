"""The named folders that a step's paths are relative to, so that its key does not depend on where they are."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from shipway import __file__ as package_file

SURROUNDING = ("home folder", "user's cache", "temporary folder")
"""The roots that may hold the project, and other people's files beside it."""


def as_json(value: object) -> str:
    """Spell out plain data, structs, dataclasses and paths, always in the same way."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=str, order="deterministic"), ensure_ascii=False)


def spellings(path: Path) -> tuple[str, str, str]:
    """The path as the system, CMake and JSON write it."""
    return str(path), path.as_posix(), as_json(path)[1:-1]


def machine_roots() -> dict[str, Path]:
    """The folders that differ between two users or two installations of Shipway."""
    named = dict(zip(SURROUNDING, map(os.environ.get, ("HOME", "XDG_CACHE_HOME", "TMPDIR")), strict=True))
    named["home folder"] = os.environ.get("USERPROFILE") or named["home folder"]
    environment = None if sys.prefix == sys.base_prefix else sys.prefix
    named = {"code of Shipway": str(Path(package_file).parent), "environment of Shipway": environment, **named}
    return {name: Path(path) for name, path in named.items() if path and Path(path).is_absolute() and Path(path).name}


class Replacer:
    """Replaces folders wherever a text names them or a path below them."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._replacements = replacements
        longest_first = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?:{longest_first})(?![\w.-])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._replacements[found[0]], text)

    def at_start(self, path: str) -> str:
        found = self._pattern.match(path)
        return self._replacements[found[0]] + path[found.end() :] if found else path


class Roots:
    def __init__(self, places: Mapping[str, Path]) -> None:
        """`places` has at least the project, the build and the cache. Of two names for a folder, the first counts."""
        self.places = dict(places)
        self.shorten = Replacer(
            {spelling: f"<{name}>" for name, path in reversed(self.places.items()) for spelling in spellings(path)}
        )
        """Replaces each root in a text by its name, as in `<project>/src/a.c`."""

    def digest(self, *values: object) -> str:
        """A hash of the values in which a path below a root counts by its place in that root."""
        return hashlib.sha256(self.shorten(as_json(values)).encode(errors="surrogatepass")).hexdigest()

    def for_user(self, path: str | Path) -> str:
        """The path as a message names it: relative to the project if it is inside."""
        full, project = Path(path), self.places["project"]
        return full.relative_to(project).as_posix() if full.is_relative_to(project) else str(full)
