"""Pick the lines that explain a failure out of a command's output."""

import re
from collections.abc import Iterable
from pathlib import Path

from shipway.system.text import printable

_SEARCHED_BYTES = 4 << 20
_MAX_LINES = 30
_TAIL_LINES = 8
_LINE_LENGTH = 300

_ERROR = re.compile(
    r"\berror(?: [A-Z]+\d+)?:|^CMake Error|undefined (?:reference|symbol)|^E {2,}|\*\*\* ?(?:Failed|Exception|Timeout)"
    r"|\*\*\*Not Run|: Failure$|^Traceback|^\w*(?:Error|Exception)\b",
)


def excerpt(log: Path, offset: int) -> list[str]:
    """Return a log's first errors in context, then its last lines. Later errors tend to follow from the first."""
    text = tail(log, offset)
    lines = [line[:_LINE_LENGTH].rstrip() for line in printable(text).splitlines() if line.strip()]
    if len(lines) <= _MAX_LINES:
        return lines
    chosen: dict[int, None] = {}
    for index, line in enumerate(lines):
        if _ERROR.search(line):
            chosen.update(dict.fromkeys(range(max(index - 1, 0), min(index + 6, len(lines)))))
        if len(chosen) >= _MAX_LINES:
            break
    end = range(len(lines) - (_TAIL_LINES if chosen else _MAX_LINES), len(lines))
    shown: list[str] = []
    previous = -1
    for index in sorted({*chosen, *end}):
        if index != previous + 1:
            shown.append("...")
        shown.append(lines[index])
        previous = index
    return shown


def first_error(log: Path, offset: int) -> str | None:
    """Return a log's first error as one line. If it ends with a colon, the next two lines are joined to it."""
    lines = [line.strip()[:_LINE_LENGTH] for line in printable(tail(log, offset)).splitlines() if line.strip()]
    for index, line in enumerate(lines):
        if _ERROR.search(line) and not line.startswith("Traceback"):
            return " ".join(lines[index : index + 3]) if line.endswith(":") else line
    return None


def mentioned(log: Path, names: Iterable[str]) -> list[str]:
    """Return the names that appear in the log as whole words."""
    text = tail(log, 0)
    return [name for name in names if name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text)]


def tail(log: Path, offset: int = 0) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(offset, log.stat().st_size - _SEARCHED_BYTES))
            return file.read(_SEARCHED_BYTES).decode(errors="replace")
    except OSError:
        return ""
