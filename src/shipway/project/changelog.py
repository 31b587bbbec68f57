"""Find the entries of a changelog: one for each release, whatever other versions its text mentions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shipway.project.version_text import VERSION_PATTERN

CODE_OR_ADDRESS = r"(?ms:^ *(?P<fence>```|~~~).*?^ *(?P=fence))|(?P<ticks>`+).+?(?P=ticks)|\w+://\S+"
"""A pattern for the parts of Markdown that are not prose."""

_HEADING = r"(?m:^(?P<marks>#+) *(?P<title>.*)$|^(?P<above>[^\s-].*)\n(?P<line>[=~-])(?P=line){2,} *$)"
_DATE = r"\d{4}[.-]\d\d[.-]\d\d"
# A date, the project's name or a word such as "Version" may come first.
_TITLE = re.compile(
    rf"\W*(?:{_DATE}\W+(?=\w*\W*\d+\.\d))?(?:[A-Za-z][\w-]*(?: in)? )??\W*(?:{VERSION_PATTERN}|(b\d+)\b)"
)
_VERSION_FIRST = re.compile(r"\W*[vV]?\d+\.\d+\.\d")
_VERSION_LINE = re.compile(rf"(?im)^(?:version |release )?\[?{VERSION_PATTERN}\]?(?: *[(:,-].*| +\d.*)? *$")
_DEBIAN = re.compile(r"(?m)^[\w.+-]+ \((?:\d+:)?(\d[^)]*?)(?:-[^)-]+)?\) \w.*;.*$")


class Entry(NamedTuple):
    version: str
    """The version as the changelog spells it."""
    title: str
    text: str


class _Heading(NamedTuple):
    level: int
    title: str
    start: int
    end: int


def entries(changelog: str) -> list[Entry]:
    """The entries of a changelog, in the order in which it has them."""
    text = changelog.replace("\r\n", "\n")
    return list(_below_headings(text)) or _below_plain_lines(text)


def _below_headings(text: str) -> Iterator[Entry]:
    """The entries that headings start. Within another entry or "Unreleased", a heading has to begin with a version."""
    headings = list(_headings(text))
    taken_until = 0
    for index, heading in enumerate(headings):
        if heading.start < taken_until:
            continue
        later = headings[index + 1 :]
        ends = (each.start for each in later if each.level <= heading.level or _VERSION_FIRST.match(each.title))
        end = next(ends, len(text))
        if found := _TITLE.match(heading.title):
            yield Entry(found[1] or found[2], heading.title, text[heading.end : end])
        if found or "unreleased" in heading.title.lower():
            taken_until = end


def _below_plain_lines(text: str) -> list[Entry]:
    lines = list(_DEBIAN.finditer(text)) or list(_VERSION_LINE.finditer(text))
    ends = [*(line.start() for line in lines[1:]), len(text)]
    return [Entry(line[1], line[0], text[line.end() : end]) for line, end in zip(lines, ends, strict=False)]


def _headings(text: str) -> Iterator[_Heading]:
    """The headings in either of Markdown's two forms. The underlined form is reStructuredText's too."""
    for found in re.finditer(f"{_HEADING}|{CODE_OR_ADDRESS}", text):
        if found["marks"]:
            yield _Heading(len(found["marks"]), found["title"], *found.span())
        elif found["line"]:
            yield _Heading("=-~".index(found["line"]) + 1, found["above"], *found.span())
