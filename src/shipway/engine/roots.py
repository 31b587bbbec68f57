"""The named folders that a step's paths are relative to, so that its key does not depend on where they are."""

import hashlib
import json
import re
from pathlib import Path

import msgspec


def as_json(value: object) -> str:
    """Spell out plain data, structs, dataclasses and paths, always in the same way."""
    return json.dumps(msgspec.to_builtins(value, enc_hook=str, order="deterministic"), ensure_ascii=False)


class Roots:
    def __init__(self, *, project: Path, build: Path, cache: Path) -> None:
        self.places = {"project": project, "build": build, "cache": cache}
        self._names = {
            spelling: f"<{name}>"
            for name, path in self.places.items()
            for spelling in (str(path), path.as_posix(), as_json(path)[1:-1])
        }
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:{longest_first})(?![\w.-])")

    def shorten(self, text: str) -> str:
        """Replace each root in a text by its name, as in `<project>/src/a.c`."""
        return self._pattern.sub(lambda found: self._names[found[0]], text)

    def digest(self, *values: object) -> str:
        """A hash of the values in which a path below a root counts by its place in that root."""
        return hashlib.sha256(self.shorten(as_json(values)).encode(errors="surrogatepass")).hexdigest()

    def for_user(self, path: str | Path) -> str:
        """The path as a message names it: relative to the project if it is inside."""
        full, project = Path(path), self.places["project"]
        return full.relative_to(project).as_posix() if full.is_relative_to(project) else str(full)
