"""Find the compiler errors in a step's log, and the failed tests in its results."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from shipway.output.ci_services import Annotation
from shipway.system.text import printable

_LINE_LENGTH = 1000
_MESSAGE_LENGTH = 2000
_FILE = r"(?P<file>(?:[A-Za-z]:)?[^:\n]+?)"
_LINE = r"(?P<line>\d{1,9})"
_COMPILERS = (
    re.compile(rf"\s*+{_FILE}:{_LINE}(?::(?P<column>\d{{1,9}}))?: (?:fatal )?error: (?P<message>.+)"),
    # This is the notation of MSVC and nvcc. MSBuild puts a number in front, and the project behind.
    re.compile(
        rf"\s*+(?:\d+>)?{_FILE}\({_LINE}(?:,(?P<column>\d{{1,9}}))?\) ?: (?:fatal |catastrophic )?error:? "
        r"(?P<message>.+?)(?: \[[^\[]*proj\])?"
    ),
)
_CMAKE = re.compile(rf"\s*+CMake Error(?: \(\w+\))?(?: at {_FILE}:{_LINE}(?: \(.*\))?| in .*)?:(?P<message>.*)")
# Where GoogleTest, pytest, Catch2 or assert() says that a test failed, in GCC's notation or MSVC's.
_TEST_PLACE = re.compile(rf"(?m)^(?:\S+: )?{_FILE}[:(]{_LINE}\)?: (?:Failure|FAILED|error|\w*Error|Failed|.*Assertion)")


def compiler_errors(lines: Iterable[str], step: str) -> Iterator[Annotation]:
    """Yield the compiler and CMake errors in a log, with file names as the tool spelled them."""
    for line, following in _with_cmake_messages(line[:_LINE_LENGTH].rstrip() for line in lines):
        if "rror" not in line:
            continue
        if match := _CMAKE.fullmatch(line):
            yield _annotation_at(match, "\n".join([match["message"], *following]).strip() or line, step)
        elif match := next(filter(None, (pattern.fullmatch(line) for pattern in _COMPILERS)), None):
            yield _annotation_at(match, match["message"], step)


def _with_cmake_messages(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Pair each CMake error heading with its message, the indented lines after it. Other lines get an empty list."""
    heading = ""
    body: list[str] = []
    for line in itertools.chain(lines, ["."]):
        if heading and (not line or line.startswith("  ")) and len(body) < 20:
            if line:
                body.append(line.strip())
            continue
        if heading:
            yield heading, body
        heading, body = line if _CMAKE.fullmatch(line) else "", []
        if not heading:
            yield line, []


def failed_tests(results: Path, step: str) -> Iterator[Annotation]:
    with contextlib.suppress(OSError, ElementTree.ParseError, LookupError, ValueError):
        for _, case in ElementTree.iterparse(results):
            if case.tag != "testcase":
                continue
            problem = next((each for each in case if each.tag in ("failure", "error")), None)
            if problem is not None:
                parts = (problem.get("message"), problem.text or case.findtext("system-out"))
                text = printable("\n".join(part.strip()[-_MESSAGE_LENGTH:] for part in parts if part)) or "It failed."
                title = f"{step}: {case.get('name', '')[:200]}"
                if match := _TEST_PLACE.search(text):
                    yield _annotation_at(match, text, title)
                else:
                    line = case.get("line", "")[:9]
                    yield Annotation(text, title, case.get("file"), int(line) if line.isdecimal() else None)
            case.clear()


def _annotation_at(match: re.Match[str], message: str, title: str) -> Annotation:
    line, column = (int(match.groupdict().get(name) or 0) or None for name in ("line", "column"))
    return Annotation(message, title, match["file"], line, column)
