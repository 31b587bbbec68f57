"""Replace texts in a program's output, which arrives in pieces that may end in the middle of one."""

import os
import re
from collections.abc import Mapping


class Rewriter:
    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._replacements = {os.fsencode(old): os.fsencode(new) for old, new in replacements.items()}
        longest_first = sorted(self._replacements, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")
        self._pending = b""

    def feed(self, piece: bytes) -> bytes:
        """Return the rewritten output, holding back an end that the next piece may turn into a text to replace."""
        data = self._pending + piece
        end = min((_start_of_unfinished(data, old) for old in self._replacements), default=len(data))
        for found in self._pattern.finditer(data):
            if found.start() < end < found.end():
                end = found.start()
        self._pending = data[end:]
        return self.rewrite(data[:end])

    def flush(self) -> bytes:
        rest, self._pending = self._pending, b""
        return self.rewrite(rest)

    def rewrite(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda found: self._replacements[found[0]], data)


def _start_of_unfinished(data: bytes, text: bytes) -> int:
    """The index from which the rest of `data` is the beginning of `text`, or the length of `data` if there is none."""
    start = data.find(text[:1], max(len(data) - len(text) + 1, 0))
    while start >= 0 and not text.startswith(data[start:]):
        start = data.find(text[:1], start + 1)
    return len(data) if start < 0 else start
