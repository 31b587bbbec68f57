"""Find the project's own version in a file that may name others too: a licence's, a tool's, an earlier release's."""

import re
from collections.abc import Iterator

from shipway.errors import UsageError
from shipway.project.version_text import is_newer, normalise, parse

_VERSION = r"(?<![\w.])[vV]?(\d+(?:\.\d+)+(?:[\w.+~-]*\w)?(?: (?:rc|RC|alpha|beta|dev|pre)[ .]?\d*\b)?)"
_CHANGELOG_NAME = re.compile(r"(?i)change|news|history|release.?notes|\.(md|rst)$")
_CHANGELOG_TITLE = re.compile(r"(?i)\W*(change ?log|changes|news|history|release (notes|history))\W*")
_COMMENT = re.compile(
    r"""(["'][^"'\n]*["'])|/\*.*?\*/|<!--.*?-->|<\?xml.*?\?>|//[^\n]*|#(?! *define\b)[^\n]*""", re.DOTALL
)
_ABOUT_SOMETHING_ELSE = re.compile(r"(?i)spdx|licen[cs]e|copyright|cmake_(minimum_required|policy)|find_package")
_LABELLED = re.compile(rf"""(?i)([\w.-]*version[\w-]*)(?:\s*:\s*\w+\s*=)?["'\s:=>(?]*[bu]?["']?{_VERSION}""")
_LABEL_OF_SOMETHING_ELSE = re.compile(
    r"(?i)(^|[\W_])(min|minimum|max|required?|abi|api|so|model|schema|format|file|python|cmake|cuda)([\W_]|version|$)"
)
_PART = re.compile(r"""(?i)(?<![a-z])(major|minor|patch|micro)\w*["'\s:=(]+(\d+)(?![\w.])""")
_SUFFIX = re.compile(r"""(?i)version_?(suffix|pre|extra|tweak|rc|label)\w*[ \t:=>(]+["']?[~.-]?(?!0\b)\w""")


def version_in(text: str, name: str) -> str:
    """`name` is the file's."""
    text = re.sub(r"""\w+://[^\s"'<>)]*""", "", text.replace("\r\n", "\n"))
    first_line = text.strip().partition("\n")[0]
    if version := parse(text):
        return version
    if (_CHANGELOG_NAME.search(name) or _CHANGELOG_TITLE.fullmatch(first_line)) and (entries := list(_entries(text))):
        return _newest_entry(entries, name)
    lines = _COMMENT.sub(lambda found: found[1] or "", text).splitlines()
    code = "\n".join(line for line in lines if not _ABOUT_SOMETHING_ELSE.search(line))
    labelled = [found[2] for found in _LABELLED.finditer(code) if not _LABEL_OF_SOMETHING_ELSE.search(found[1])]
    parts = _from_parts(code)
    unlabelled = re.findall(_VERSION, _LABELLED.sub("", code))
    stated = [*labelled, *(each for each in parts if not any(other.startswith(each) for other in labelled))]
    versions = list(dict.fromkeys(normalise(each, f"The version in {name}") for each in stated or unlabelled))
    if not versions:
        return parse(code) or _refuse(name, "has no version that Shipway recognises")
    if len(versions) > 1:
        return _refuse(name, f"is ambiguous: it has the versions {', '.join(versions[:5])}")
    if _SUFFIX.search(code) and re.fullmatch(r"[\d.]+", versions[0]):
        return _refuse(name, f"is ambiguous: it has the version {versions[0]}, and a suffix apart from it")
    return versions[0]


def _refuse(name: str, problem: str) -> str:
    raise UsageError(f"{name} {problem}. Set version.pattern to a regular expression with one group around yours.")


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """The version and the line of each heading in a changelog."""
    for line in text.splitlines():
        heading = r"(?i:#+[^\d\n]*?|\[|version |release )?"
        if found := re.match(rf"{heading}{_VERSION}", line):
            yield found[1], line


def _newest_entry(entries: list[tuple[str, str]], name: str) -> str:
    (first, line), *others = entries
    version = normalise(first, f"The version in {name}")
    if re.search(r"(?i)unreleased|not yet released|\bTBD\b", line):
        return _refuse(name, f"is ambiguous: its first entry, {version}, is marked as not released")
    if newer := next((other for text, _ in others if (other := parse(text)) and is_newer(other, version)), None):
        return _refuse(name, f"is ambiguous: its first entry is {version}, and its newest {newer}")
    return version


def _from_parts(code: str) -> list[str]:
    """The versions that macros such as X_VERSION_MAJOR make up. Several sets of them give several."""
    numbers: dict[str, list[str]] = {"major": [], "minor": [], "patch": []}
    for part, number in _PART.findall(code):
        numbers[part.lower().replace("micro", "patch")].append(number)
    present = [each for each in numbers.values() if each] if numbers["major"] and numbers["minor"] else []
    return [".".join(each) for each in zip(*present, strict=False)]
